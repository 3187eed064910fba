// Line, bar and scatter charts.

import type { Chart, ChartConfiguration } from "chart.js";
import { useEffect, useRef } from "preact/hooks";
import { clipped, datum } from "../text/format";

/** With `guide`, a dashed line to compare with. */
export type Series = { name?: string; points: [x: unknown, y: number | null | undefined][]; guide?: boolean };

type Props = {
  x: string;
  y: string;
  series: Series[];
  /** `steps` and `bars` take each x for a label. */
  kind?: "line" | "dots" | "steps" | "bars";
  /** Whether y is a share. */
  percent?: boolean;
};

const MORE_COLORS = ["#2ea36b", "#b455c9", "#d64560", "#1aa3b3", "#a3921a", "#8a6a4f", "#7a7f8c", "#e066a6"];

function configuration({ series, x, y, kind = "line", percent }: Props) {
  const color = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const colors = [color("accent"), color("second"), ...MORE_COLORS];
  const hasLabels = kind === "steps" || kind === "bars";
  const axis = (text: string, format: Intl.NumberFormatOptions) => ({
    title: { display: true, text: clipped(text, 45), color: color("muted") },
    ticks: { color: color("muted"), maxTicksLimit: 8, format: { useGrouping: "min2", ...format } },
    grid: { color: color("line") },
  });
  const datasets = series.map(({ name, points, guide }, i) => ({
    type: kind === "bars" && !guide ? "bar" : "line",
    label: name ?? y,
    data: points.map(([across, up]) => ({ x: hasLabels ? datum(across ?? "none") : across, y: up })),
    showLine: kind !== "dots" || guide,
    borderColor: guide ? color("muted") : colors[i % colors.length],
    backgroundColor: guide ? "transparent" : `${colors[i % colors.length]}${kind === "dots" ? "99" : ""}`,
    borderDash: guide ? [5, 4] : [],
    borderWidth: guide ? 1 : kind === "dots" || kind === "bars" ? 0 : 2,
    pointRadius: guide || (kind !== "dots" && points.length > 40) ? 0 : 3,
    pointHitRadius: 8,
    maxBarThickness: 48,
  }));
  const across = axis(x, {});
  const scales = {
    x: hasLabels
      ? {
          ...across,
          type: "category",
          offset: true,
          grid: { display: false },
          ticks: { color: color("muted") },
        }
      : { ...across, type: "linear" },
    y: {
      ...axis(y, percent ? { style: "percent", minimumFractionDigits: 0 } : {}),
      beginAtZero: kind === "bars",
    },
  };
  const legend = { display: series.length > 1, labels: { color: color("text"), boxWidth: 12, boxHeight: 8 } };
  const options = { animation: false, maintainAspectRatio: false, locale: "en", plugins: { legend }, scales };
  return { type: "line", data: { datasets }, options } as ChartConfiguration;
}

export function Plot(props: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: equal props are often new objects.
  useEffect(() => {
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    let chart: Chart | undefined;
    let isWanted = true;
    const draw = async () => {
      const library = await import("./chart-library");
      chart?.destroy();
      if (isWanted && canvas.current) chart = new library.Chart(canvas.current, configuration(props));
    };
    draw();
    scheme.addEventListener("change", draw);
    return () => {
      isWanted = false;
      scheme.removeEventListener("change", draw);
      chart?.destroy();
    };
  }, [JSON.stringify(props)]);
  return (
    <div class="chart">
      <canvas ref={canvas} role="img" aria-label={`${props.y} by ${props.x}`} />
    </div>
  );
}
