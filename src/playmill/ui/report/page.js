// Draws the report's charts. Each element of class "chart" has the index of its figure, which charts.py built.
"use strict";
const figures = JSON.parse(document.getElementById("figures").textContent);
const logCheckbox = document.getElementById("logarithmic");
const charts = [...document.querySelectorAll(".chart")];

function cssVariable(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

function draw(chart) {
  const { data, layout } = structuredClone(figures[chart.dataset.figure]);
  const isBarChart = layout.meta === "bars";
  const isLog = logCheckbox?.checked && !isBarChart;
  const isTouchScreen = matchMedia("(pointer: coarse)").matches;
  const axis = { gridcolor: cssVariable("--rule"), zeroline: false, automargin: isBarChart, exponentformat: "SI" };
  const fullLayout = {
    margin: { l: 52, r: 12, t: 22, b: 42 },
    font: { family: "system-ui, sans-serif", size: 12, color: cssVariable("--ink") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    dragmode: isTouchScreen ? false : "zoom", // a finger must be able to scroll past a chart
    ...layout,
    xaxis: { ...axis, type: isLog ? "log" : "linear", ...layout.xaxis },
    yaxis: { ...axis, minexponent: 4, ...layout.yaxis },
  };
  return Plotly.react(chart, data, fullLayout, { responsive: true, displayModeBar: false, doubleClick: "autosize" });
}

// Charts are drawn one at a time, the nearest to the viewport first, so that the page can be read meanwhile.
let undrawn = [];

function drawNext() {
  if (undrawn.length === 0) {
    document.body.dataset.drawn = "all"; // tests and benchmarks wait for this
    return;
  }
  const distance = (chart) => Math.abs(chart.getBoundingClientRect().top);
  undrawn.sort((a, b) => distance(b) - distance(a));
  draw(undrawn.pop()).then(() => setTimeout(drawNext));
}

function drawAll() {
  delete document.body.dataset.drawn;
  undrawn = [...charts];
  setTimeout(drawNext);
}

logCheckbox?.addEventListener("change", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
