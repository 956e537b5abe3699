// The figures that show whether the model's confidence can be trusted.
"use strict";

figure("reliability", () => {
  const { calibrated, curve, raw_curve: raw } = summary.calibration;
  const series = [["The model’s own", raw, GREY], ["Calibrated", curve, ACCENT]].slice(0, calibrated ? 2 : 1);
  const total = sum(curve.windows), range = [-3, 103];
  const traces = series.flatMap(([name, { windows, confidence, accuracy }, color]) => {
    const x = asPercents(confidence), y = asPercents(accuracy);
    // A bin of a few windows is mostly chance, so the line passes it by.
    const telling = (_, bin) => windows[bin] >= 20;
    return [
      { mode: "lines", x: x.filter(telling), y: y.filter(telling), line: { color, width: 1.5 }, showlegend: false, hoverinfo: "skip" },
      {
        name, mode: "markers", x, y, customdata: windows, cliponaxis: false,
        marker: { color, opacity: 0.9, size: windows.map((n) => 4 + 14 * (n / total) ** 0.35) },
        hovertemplate: "%{customdata:,} windows: %{x:.1f}% sure, %{y:.1f}% right<extra></extra>",
      },
    ];
  });
  const diagonal = { type: "line", layer: "below", x0: 0, y0: 0, x1: 100, y1: 100, line: { color: GREY, width: 1, dash: "dot" } };
  return {
    traces,
    layout: {
      height: 340, shapes: [diagonal], showlegend: true, legend: { ...legendOnTop, itemsizing: "constant" },
      xaxis: axis("Confidence (%)", { range }), yaxis: axis("Accuracy (%)", { range }),
    },
    table: [
      ["confidence of", "windows", "confidence", "accuracy"],
      ...series.flatMap(([name, own]) => own.windows.map((n, bin) => [name, n, own.confidence[bin], own.accuracy[bin]])),
    ],
    about: ofHeadlineTest,
  };
});

figure("coverage", () => {
  const { thresholds, shares, accuracy } = summary.calibration.coverage;
  const lowest = Math.min(99, ...asPercents(accuracy)), pad = 0.06 * (100 - lowest);
  return {
    traces: [{
      mode: "lines+markers", x: asPercents(shares), y: asPercents(accuracy), customdata: asPercents(thresholds), cliponaxis: false,
      line: { color: ACCENT, width: 2.5 }, marker: { color: ACCENT, size: 4 },
      hovertemplate: "At least %{customdata:.3~g}% sure: %{x:.1f}% answered, %{y:.1f}% right<extra></extra>",
    }],
    layout: {
      height: 340, margin: { l: 4, r: 12, t: 34, b: 44 },
      xaxis: axis("Windows answered (%)", { maxallowed: 100 }), yaxis: axis("Accuracy of the answers (%)", { range: [lowest - pad, 100 + pad] }),
    },
    table: [["least confidence", "share answered", "accuracy"], ...thresholds.map((least, row) => [least, shares[row], accuracy[row]])],
    about: ofHeadlineTest,
  };
});
