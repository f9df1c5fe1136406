/** JSON as users type it. */

import type { Json, JsonObject } from "./types";

declare global {
  interface JSON {
    rawJSON?(text: string): object;
    isRawJSON?(value: unknown): boolean;
  }
}

/** Undefined if it is not JSON. A number that JavaScript would round, such as a long account number, keeps its digits. */
export function parse(text: string): Json | undefined {
  try {
    return JSON.parse(text, (_, value, context?: { source?: string }) =>
      typeof value === "number" && context?.source && context.source !== String(value)
        ? (JSON.rawJSON?.(context.source) ?? value)
        : value,
    );
  } catch {
    return undefined;
  }
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

export function objectIn(text: string): JsonObject | undefined {
  const value = parse(text.trim() || "{}");
  return isObject(value) ? value : undefined;
}

export const whyNoObject = (text: string) =>
  objectIn(text) ? undefined : 'Write a JSON object, such as {"amount": 120}.';

/** What is not JSON is text. */
export function fromTyped(text: string): Json {
  const value = parse(text);
  return value === undefined ? text : value;
}

export function toTyped(value: Json | undefined): string {
  if (value === undefined) return "";
  return typeof value === "string" && parse(value) === undefined ? value : JSON.stringify(value);
}

export function without(object: JsonObject, key: string): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([each]) => each !== key));
}
