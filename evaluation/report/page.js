// A figure is drawn when it first comes into view, so the page opens as fast with many alarms as with one.
const watcher = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)), {
  rootMargin: "1500px",
});
document.querySelectorAll(".figure").forEach((figure) => watcher.observe(figure));

async function draw(figure) {
  watcher.unobserve(figure);
  const { data, layout } = JSON.parse(figure.dataset.figure);
  await Plotly.newPlot(figure, data, layout, { displayModeBar: false, responsive: true, doubleClick: "reset" });
  figure.on("plotly_click", ({ points }) => reveal(document.getElementById(points[0].customdata)));
}

function reveal(alarm) {
  if (!alarm) return;
  alarm.closest("details").open = true;
  alarm.scrollIntoView({ block: "center" });
}
