// The log in words. It holds the latest part of a long game, below a button for the earlier asks.

import { fill, make } from "./dom.js";

const MOST_LINES = 600;

const line = ({ kind, seat, ask, text }) =>
  make(`p.${kind}`, { "data-seat": seat, "data-ask": ask }, text);

export class Log {
  /** `onEarlier(ask)` is called for the lines before the ask of that number. */
  constructor(element, onEarlier) {
    this.element = element;
    const click = () => onEarlier(this.firstAsk);
    this.earlier = make("button.button.small", { click }, "Show earlier asks");
    this.clear();
  }

  /** The deal counts as ask 0. */
  get firstAsk() {
    return +(this.earlier.nextElementSibling?.dataset.ask ?? 0);
  }

  clear() {
    fill(this.element, this.earlier);
    this.earlier.hidden = true;
    return this;
  }

  /** Add a line for each step, and follow the end unless the reader has scrolled back. */
  add(steps) {
    const { element, earlier } = this;
    // A page that has fallen far behind is sent the latest asks alone.
    if (steps[0]?.ask > +element.lastElementChild.dataset.ask + 1) this.clear();
    const slack = Math.max(48, element.clientHeight / 4); // a notice above can shorten the log
    const following = element.scrollHeight - element.scrollTop - element.clientHeight < slack;
    element.append(...steps.map(line));
    while (following && element.childElementCount > MOST_LINES) {
      const first = this.firstAsk;
      while (this.firstAsk === first) earlier.nextElementSibling.remove();
    }
    earlier.hidden = !this.firstAsk;
    if (following) element.scrollTop = element.scrollHeight;
  }

  /** Add the lines from before an ask, leaving the reader's place as it is. */
  addEarlier({ before, log }) {
    if (before !== this.firstAsk) return;
    const { element, earlier } = this;
    const fromEnd = element.scrollHeight - element.scrollTop;
    this.speak(false);
    earlier.after(...log.map(line));
    earlier.hidden = !this.firstAsk;
    element.scrollTop = element.scrollHeight - fromEnd;
  }

  /** Screen readers should read out each new step, but not the past. */
  speak(aloud) {
    this.element.setAttribute("aria-live", aloud ? "polite" : "off");
  }
}
