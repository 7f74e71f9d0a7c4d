"use strict";
const figures = JSON.parse(document.getElementById("figures").textContent);
const logarithmic = document.getElementById("logarithmic");
const charts = [...document.querySelectorAll(".chart")];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function draw(chart) {
  const { data, layout } = structuredClone(figures[chart.dataset.figure]);
  const axis = { gridcolor: colour("--rule"), zeroline: false, automargin: layout.meta === "bars", exponentformat: "SI" };
  const isLog = logarithmic?.checked && layout.meta !== "bars";
  const isTouched = matchMedia("(pointer: coarse)").matches; // a finger must be able to scroll past a chart
  return Plotly.react(chart, data, {
    margin: { l: 52, r: 12, t: 22, b: 42 },
    font: { family: "system-ui, sans-serif", size: 12, color: colour("--ink") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    dragmode: isTouched ? false : "zoom",
    ...layout,
    xaxis: { ...axis, type: isLog ? "log" : "linear", ...layout.xaxis },
    yaxis: { ...axis, minexponent: 4, ...layout.yaxis },
  }, { responsive: true, displayModeBar: false, doubleClick: "autosize" });
}

// One chart at a time, the nearest first, so that the page can be read and scrolled meanwhile.
let waiting = [];
function drawNext() {
  const distance = (chart) => Math.abs(chart.getBoundingClientRect().top);
  waiting.sort((a, b) => distance(b) - distance(a));
  if (waiting.length) draw(waiting.pop()).then(() => setTimeout(drawNext));
  else document.body.dataset.drawn = "all";
}
function drawAll() {
  delete document.body.dataset.drawn;
  waiting = [...charts];
  setTimeout(drawNext);
}
logarithmic?.addEventListener("change", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
