// A chart of lines over the last few minutes.

import { make, update } from "./dom.js";

/** The time axis grows from the first to the second. */
const [LEAST_SECONDS, MOST_SECONDS] = [30, 300];
/** Readings further apart have a hidden tab or an outage between them, and make no point. */
const GAP_SECONDS = 15;
const SVG = "http://www.w3.org/2000/svg";

/**
 * The least of 1, 2, 4, 6 and 10 times a power of ten that is not below `value`.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {string} tone
 * @param {string} steps In a box of 1 by 1
 */
function path(tone, steps) {
  const element = document.createElementNS(SVG, "path");
  element.setAttribute("class", tone);
  element.setAttribute("d", steps);
  return element;
}

/**
 * @template Reading
 * @typedef {object} Line
 * @property {string} name
 * @property {string} tone
 * @property {(before: Reading, after: Reading, seconds: number) => number?} value
 */

/** @template Reading */
export class Chart {
  element = make("figure.card.chart");
  /** @type {{time: number, values: (number | null)[]}[]} */
  #points = [];
  /** @type {Reading?} */
  #last = null;

  /**
   * @param {{title: string, hint: string, lines: Line<Reading>[], leastTop: number,
   *   format: (value: number) => string}} options
   */
  constructor(options) {
    this.options = options;
    this.#draw(0);
  }

  /** @param {Reading?} reading Null if there was none to be had */
  add(reading) {
    const [time, last] = [performance.now() / 1000, this.#last];
    const seconds = time - (this.#points.at(-1)?.time ?? time);
    const isJoined = last !== null && reading !== null && seconds < GAP_SECONDS;
    // Over so short a time, a rate would be mostly chance.
    if (isJoined && seconds < 1) return;
    const values = this.options.lines.map((it) =>
      isJoined ? it.value(last, reading, seconds) : null,
    );
    this.#points = [
      ...this.#points.filter((it) => time - it.time < MOST_SECONDS),
      { time, values },
    ];
    this.#last = reading;
    this.#draw(time);
  }

  /** @param {number} now */
  #draw(now) {
    const { title, hint, lines, leastTop, format } = this.options;
    const points = this.#points;
    const top = ceiling(Math.max(leastTop, ...points.flatMap((it) => it.values.map(Number))));
    const span = Math.max(LEAST_SECONDS, now - (points[0]?.time ?? now));

    const paths = lines.map(({ tone }, line) => {
      // Lines that never leave zero would only hide the first one.
      if (line > 0 && !points.some((it) => it.values[line])) return path(tone, "");
      const steps = points.map(({ time, values }, index) => {
        const value = values[line];
        if (value === null) return "";
        const place = `${1 - (now - time) / span} ${1 - value / top}`;
        // A step of no length shows a lone point as a dot.
        return points[index - 1]?.values[line] == null ? `M${place}h0` : `L${place}`;
      });
      return path(tone, steps.join(""));
    });
    const drawing = document.createElementNS(SVG, "svg");
    drawing.setAttribute("viewBox", "0 0 1 1");
    drawing.setAttribute("preserveAspectRatio", "none");
    drawing.append(path("grid", "M0 0H1M0 .5H1M0 1H1"), ...paths.reverse());

    const scale = make(
      "div.scale",
      ...[format(top), format(top / 2), "0"].map((it) => make("span", it)),
    );
    const times = make("div.times", make("span", `${Math.round(span)} s ago`), make("span", "now"));
    const plot = make("div.plot", scale, drawing, times);
    plot.setAttribute("aria-hidden", "true");

    const legend = lines.map(({ name, tone }, line) => {
      const value = points.at(-1)?.values[line];
      return make(`li.${tone}`, `${name} `, make("strong", value == null ? "–" : format(value)));
    });
    const caption = make("figcaption", make("h2", title), make("p.hint", hint));
    update(this.element, caption, make("ul.legend", ...legend), plot);
  }
}
