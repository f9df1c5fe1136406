/** The names that a field offers while the user types. */

import { variables } from "../bpmn/rows";
import { checked } from "../state";

/** Each name, with its type or its meaning. */
export type Names = Record<string, string>;

const MOST_OFFERS = 8;

export function expressionNames(): Names {
  const declared = Object.entries(variables()).map(([id, type]) => [`vars.${id}`, type]);
  const inLoops = { "iterator.item": "in a loop", "iterator.loopCounter": "in a loop" };
  return { ...checked.value?.names, ...Object.fromEntries(declared), ...inLoops };
}

export function variableNames(): Names {
  const names = Object.entries(expressionNames()).filter(([name]) => /^vars\.[^.]+$/.test(name));
  return Object.fromEntries(names.map(([name, type]) => [name.slice("vars.".length), type]));
}

/** The word before the caret, and the names that hold it: those that begin with it first. */
export function offers(names: Names, before: string): { word: string; found: string[] } {
  const word = before.match(/[\p{L}\p{N}_.-]*$/u)?.[0] ?? "";
  const wanted = word.toLowerCase();
  const begins = (name: string) => Number(name.toLowerCase().startsWith(wanted));
  const found = Object.keys(names).filter((name) => name !== word && name.toLowerCase().includes(wanted));
  return { word, found: found.sort((one, other) => begins(other) - begins(one)).slice(0, MOST_OFFERS) };
}
