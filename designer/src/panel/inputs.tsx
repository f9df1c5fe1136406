import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { expressionNames, type Names, offers } from "./completion";
import { commitTyping, typed } from "./typing";

interface TextProps {
  label: string;
  value: string;
  onChange(value: string): void;
  placeholder?: string;
  /** `value` is plain text unless it starts with =. A `condition` is always an expression, and so is `code`. */
  kind?: "value" | "condition" | "code";
  /** To offer in place of the names of expressions. */
  names?: Names;
  lines?: number;
  /** For a name, which means nothing until it is whole. */
  untilLeft?: boolean;
  /** Why the text cannot be used. It is then not passed on. */
  refuse?(value: string): string | undefined;
}

export function Text({ label, value, onChange, placeholder, kind, names, lines, untilLeft, refuse }: TextProps) {
  const [text, setText] = useState<string | null>(null);
  const [caret, setCaret] = useState<number | null>(null);
  const [chosen, setChosen] = useState(0);
  const area = useRef<HTMLTextAreaElement>(null);
  // A field that goes while it has the focus is not told that it lost it.
  const isBeingTyped = useRef(false);
  isBeingTyped.current = text !== null;
  useEffect(() => () => isBeingTyped.current && commitTyping(), []);

  const shown = text ?? value;
  const problem = text === null ? undefined : refuse?.(text);
  const isExpression = kind === "code" || kind === "condition" || (kind === "value" && shown.startsWith("="));
  const known = caret === null ? {} : (names ?? (isExpression ? expressionNames() : {}));
  const { word, found } = offers(known, shown.slice(0, caret ?? 0));
  const isWanted = names !== undefined || shown === "=" || word.length > (kind === "code" ? 3 : 1);
  const offered = isWanted ? found : [];

  function change(next: string, at: number | null) {
    setText(next);
    setCaret(at);
    setChosen(0);
    const needsSign = kind === "condition" && next.trim() !== "" && !/^(=|true$|false$)/.test(next);
    typed(() => refuse?.(next) || onChange(needsSign ? `=${next}` : next), untilLeft ?? false);
  }

  function accept(name: string) {
    const field = area.current;
    if (!field || caret === null) return;
    field.setRangeText(name, caret - word.length, caret, "end");
    change(field.value, null);
  }

  function onKeyDown(event: KeyboardEvent) {
    const name = offered[chosen];
    // In a name's field, Enter keeps what was typed unless an offer was picked with the arrows.
    const accepts = event.key === "Tab" || (event.key === "Enter" && (!names || chosen > 0 || !word));
    if (name && accepts && (word || event.key === "Enter")) accept(name);
    else if (name && event.key === "ArrowDown") setChosen((chosen + 1) % offered.length);
    else if (name && event.key === "ArrowUp") setChosen((chosen + offered.length - 1) % offered.length);
    else if (name && event.key === "Escape") setCaret(null);
    else if (event.key === "Enter" && !lines) area.current?.blur();
    else return;
    event.preventDefault();
  }

  return (
    <div class="text">
      <textarea
        ref={area}
        aria-label={label}
        aria-invalid={Boolean(problem)}
        class={kind || names ? "code" : ""}
        style={{ "--lines": lines ?? 1 }}
        rows={lines ?? 1}
        spellcheck={false}
        placeholder={placeholder}
        value={shown}
        onInput={({ currentTarget }) => change(currentTarget.value, currentTarget.selectionStart)}
        onFocus={() => names && !shown && setCaret(0)}
        onKeyDown={onKeyDown}
        onBlur={() => {
          commitTyping();
          setCaret(null);
          if (!problem) setText(null);
        }}
      />
      {offered.length > 0 && (
        <div class="offers" role="listbox">
          {offered.map((name, index) => (
            <div
              key={name}
              role="option"
              tabIndex={-1}
              aria-selected={index === chosen}
              onMouseDown={(event) => {
                event.preventDefault();
                accept(name);
              }}
            >
              <code>{name}</code> <small>{known[name]}</small>
            </div>
          ))}
        </div>
      )}
      {problem && <small class="problem">{problem}</small>}
    </div>
  );
}

export function Labelled({ label, hint, children }: { label: string; hint?: string; children: ComponentChildren }) {
  return (
    <div class="field">
      <span class="label">{label}</span>
      {children}
      {hint && <small title={hint}>{hint.split(/(?<=\.) /)[0]}</small>}
    </div>
  );
}

export function Field({ hint, ...props }: TextProps & { hint?: string }) {
  return (
    <Labelled label={props.label} hint={hint}>
      <Text {...props} />
    </Labelled>
  );
}

interface SelectProps {
  label: string;
  value: string;
  /** What each value is shown as. A value that is not among them is offered too, so that it is never lost. */
  choices: Record<string, string>;
  onChange(value: string): void;
}

export function Select({ label, value, choices, onChange }: SelectProps) {
  const all = Object.hasOwn(choices, value) ? choices : { [value]: value, ...choices };
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {Object.entries(all).map(([each, shown]) => (
        <option key={each} value={each}>
          {shown}
        </option>
      ))}
    </select>
  );
}

export function Choice({ hint, ...props }: SelectProps & { hint?: string }) {
  return (
    <Labelled label={props.label} hint={hint}>
      <Select {...props} />
    </Labelled>
  );
}

export const asChoices = (values: string[]) => Object.fromEntries(values.map((each) => [each, each]));

export function Check({ label, value, onChange }: { label: string; value: boolean; onChange(value: boolean): void }) {
  return (
    <label class="check">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} /> {label}
    </label>
  );
}

export function Section({
  title,
  isOpen = true,
  children,
}: {
  title: string;
  isOpen?: boolean;
  children: ComponentChildren;
}) {
  // It stays as the user left it, even when what it holds is emptied.
  const [open, setOpen] = useState(isOpen);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {children}
    </details>
  );
}

export function Row({ name, onRemove, children }: { name: string; onRemove(): void; children: ComponentChildren }) {
  return (
    <div class="row">
      {children}
      <button type="button" class="quiet" aria-label={`Remove ${name}`} title="Remove" onClick={onRemove}>
        ×
      </button>
    </div>
  );
}

/** Adds a row once its name has been typed. */
export function Adder({
  label,
  names,
  taken = [],
  isIdentifier,
  onAdd,
}: {
  label: string;
  names?: Names;
  taken?: string[];
  isIdentifier?: boolean;
  onAdd(name: string): void;
}) {
  const refuse = (name: string) =>
    taken.includes(name.trim()) ? "That is there already." : isIdentifier && name ? whyNoIdentifier(name) : undefined;
  return (
    <div class="adder">
      <Text
        label={label}
        placeholder={`+ ${label}`}
        value=""
        names={names}
        untilLeft
        refuse={refuse}
        onChange={(name) => name.trim() && onAdd(name.trim())}
      />
    </div>
  );
}

export function whyNoIdentifier(name: string): string | undefined {
  return /^[A-Za-z_]\w*$/.test(name) ? undefined : "Start with a letter, and use only letters, digits and _.";
}

export function Copyable({ text, name }: { text: string; name?: string }) {
  const [copied, setCopied] = useState("");
  return (
    <div class="copyable">
      <pre>{text}</pre>
      <div class="buttons">
        <button type="button" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}>
          {copied === text ? "Copied" : "Copy"}
        </button>
        {name && (
          <a class="button" download={name} href={`data:text/plain;charset=utf-8,${encodeURIComponent(`${text}\n`)}`}>
            Download {name}
          </a>
        )}
      </div>
    </div>
  );
}
