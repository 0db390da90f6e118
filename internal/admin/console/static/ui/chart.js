// A live chart of the last minutes. The SVG stretches to its box, and the labels
// are ordinary text beside it, so they keep their size.

import { h } from "../lib/dom.js";
import { clock, compact, count, rate } from "../lib/format.js";
import { redraw } from "../lib/signals.js";

/** @typedef {{time: number, depth: number, in_rate: number, out_rate: number}} Sample */
/** @typedef {{label: string, tone: string, field: Exclude<keyof Sample, "time">}} Series */

const shortestSpan = 30_000;

/** How far along the charts the pointer is, from 0 to 1. They all follow it. @type {number | undefined} */
let pointer;

/** Returns a round top for an axis, whose half is whole too. @param {number} highest */
function ceiling(highest) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  const steps = magnitude === 1 ? [2, 4, 6, 8, 10, 12] : [1.2, 1.6, 2, 3, 4, 6, 8, 10, 12];
  return magnitude * (steps.find((step) => step * magnitude >= highest * 1.05) ?? 12);
}

/** @param {PointerEvent} event */
function follow(event) {
  const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  pointer = event.type === "pointerleave" ? undefined : (event.clientX - box.left) / box.width;
  redraw();
}

/**
 * @param {string} title
 * @param {Sample[]} samples oldest first
 * @param {Series[]} series
 * @param {(value: number) => string} format
 */
function chart(title, samples, series, format) {
  const end = samples.at(-1)?.time ?? Date.now();
  const span = Math.max(end - (samples[0]?.time ?? end), shortestSpan);
  const top = ceiling(Math.max(0, ...samples.flatMap((sample) => series.map(({ field }) => sample[field]))));
  const x = (/** @type {Sample} */ sample) => (100 - ((end - sample.time) / span) * 100).toFixed(2);
  const distance = (/** @type {Sample} */ sample) => Math.abs(Number(x(sample)) - (pointer ?? 1) * 100);
  const shown = samples.toSorted((a, b) => distance(a) - distance(b)).at(0);
  const reading = (/** @type {Series} */ each) => (shown ? format(shown[each.field]) : "–");

  const curves = series.map(({ field, tone }) => {
    const points = samples.map((sample) => `${x(sample)},${(100 - (sample[field] / top) * 100).toFixed(2)}`).join(" ");
    return samples.length > 1 && h("g", { class: tone },
      h("polygon.area", { points: `${x(samples[0])},100 ${points} 100,100` }),
      h("polyline.line", { points }));
  });
  const label = `${title}: ${series.map((each) => `${each.label} ${reading(each)}`).join(", ")}`;

  return h("section.card.chart", null,
    h("header", null,
      h("h2", null, title),
      h("ul.legend", null, series.map((each) => h("li", { class: each.tone }, each.label, " ", h("b", null, reading(each)))))),
    h("div.plot", null,
      h("div.scale", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", null, compact(value)))),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label, onpointermove: follow, onpointerleave: follow },
        h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
        curves,
        pointer !== undefined && shown && h("path.cursor", { d: `M${x(shown)} 0V100` })),
      h("div.times", { "aria-hidden": "true" },
        h("span", null, clock(end - span)),
        h("b", null, pointer !== undefined && shown ? clock(shown.time) : samples.length < 2 && "Collecting samples"),
        h("span", null, clock(end)))));
}

/** The rates and the depth, side by side. @param {import("../lib/types.js").History} history */
export function charts(history) {
  const samples = history.samples.map((sample) => ({ ...sample, time: Date.parse(sample.time) }));
  return h("div.pair", null,
    chart("Messages a second", samples, [{ label: "In", tone: "accent", field: "in_rate" }, { label: "Out", tone: "delayed", field: "out_rate" }], rate),
    chart("Depth", samples, [{ label: "Messages", tone: "info", field: "depth" }], count));
}
