// Line and scatter charts, by Chart.js.

import { format, html, useEffect, useRef } from "./ui.js";

const MORE_COLORS = ["#2ea36b", "#b455c9", "#d64560", "#1aa3b3", "#a3921a", "#8a6a4f", "#7a7f8c", "#e066a6"];

function configuration({ series, x, y, dots, labels }) {
  const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const colors = [color("accent"), color("second"), ...MORE_COLORS];
  const axis = (text) => ({
    title: { display: true, text, color: color("muted") },
    ticks: { color: color("muted"), maxTicksLimit: 8 },
    grid: { color: color("line") },
  });
  const datasets = series.map(({ name, points, guide }, i) => ({
    label: name,
    data: points.map(([across, up]) => ({ x: labels ? format(across ?? "none") : across, y: up })),
    showLine: !dots || guide,
    borderColor: guide ? color("muted") : colors[i % colors.length],
    backgroundColor: guide ? "transparent" : colors[i % colors.length] + (dots ? "99" : ""),
    borderDash: guide ? [5, 4] : [],
    borderWidth: guide ? 1 : dots ? 0 : 2,
    pointRadius: guide || (!dots && points.length > 20) ? 0 : 3,
    pointHitRadius: 8,
  }));
  const legend = { display: series.length > 1, labels: { color: color("text"), boxWidth: 12, boxHeight: 8 } };
  const scales = { x: { ...axis(x), type: labels ? "category" : "linear" }, y: axis(y) };
  return { type: "line", data: { datasets }, options: { animation: false, maintainAspectRatio: false, plugins: { legend }, scales } };
}

/** A series is `{name, points: [[x, y]]}`, and with `guide` a dashed line to compare with. */
export function Plot(props) {
  const canvas = useRef();
  useEffect(() => {
    const chart = new Chart(canvas.current, configuration(props));
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    const recolor = () => {
      const { data, options } = configuration(props);
      Object.assign(chart, { data, options }).update();
    };
    scheme.addEventListener("change", recolor);
    return () => {
      scheme.removeEventListener("change", recolor);
      chart.destroy();
    };
  }, [JSON.stringify(props)]);
  return html`<div class="chart"><canvas ref=${canvas} role="img" aria-label="${props.y} by ${props.x}"></canvas></div>`;
}
