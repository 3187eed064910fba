#!/usr/bin/env bash
# Refresh the console's libraries from npm. They are committed, so that installing needs no Node.js.
set -euo pipefail
vendor=$(cd "$(dirname "$0")/.." && pwd)/app/console/static/vendor
cd "$(mktemp -d)"
packages=(preact@11.3.0 htm@3.1.1 chart.js@4.6.5)
npm install --silent --no-save --ignore-scripts --prefix . "${packages[@]}"
cd node_modules
copy() { sed -e '/sourceMappingURL/s#//. sourceMappingURL=.*##' -e 's#from *"preact"#from"./preact.js"#' "$1" >"$vendor/$2"; }
copy preact/dist/preact.mjs preact.js
copy preact/hooks/dist/hooks.mjs hooks.js
copy htm/dist/htm.module.js htm.js
copy chart.js/dist/chart.umd.min.js chart.umd.min.js
for package in "${packages[@]}"; do
  printf '## %s\n\n' "$package"
  cat "${package%@*}"/LICENSE*
  echo
done >"$vendor/LICENSES.txt"
