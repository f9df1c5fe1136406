import { useEffect, useRef, useState } from "preact/hooks";
import { curesFor } from "../bpmn/cures";
import { bpmn } from "../bpmn/editor";
import { choose } from "../bpmn/markings";
import { Copyable } from "../panel/inputs";
import { isChecking } from "../session";
import { checked, checkProblem, replay, report } from "../state";
import type { Finding } from "../types";
import { Dialog } from "./Dialog";

const STEP_MS = 600;
const PROVED = {
  performer: "Proved: every run marks its item exactly once.",
  dispatcher: "Proved: every run reaches its add.",
};

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function Findings() {
  const result = checked.value;
  const findings = result?.findings.toSorted((one, other) => one.severity.localeCompare(other.severity)) ?? [];
  const errors = findings.filter((each) => each.severity === "error").length;
  const isProved = result?.role && !errors && !findings.some((each) => each.rule === "inconclusive");
  const counts = [
    errors && counted(errors, "error"),
    findings.length > errors && counted(findings.length - errors, "warning"),
  ];
  const summary = [isProved && result.role && PROVED[result.role], counts.filter(Boolean).join(" and ")]
    .filter(Boolean)
    .join(" ");
  const tone = checkProblem.value || errors ? "error" : findings.length ? "warning" : result ? "good" : "";
  return (
    <section class="findings" aria-label="Findings" aria-busy={isChecking.value}>
      <h2 class={tone}>
        {checkProblem.value ? `Not checked: ${checkProblem.value}` : result ? summary || "No findings." : "Checking…"}
      </h2>
      {replay.value ? (
        <Replay key={replay.value.finding.message} {...replay.value} />
      ) : (
        <ul>
          {findings.map((finding) => (
            <li key={finding.element + finding.message} class={finding.severity}>
              <button type="button" class="finding" onClick={() => choose(finding)}>
                <code>{finding.rule}</code> {finding.message}{" "}
                {finding.run.length > 0 && <span class="link">Replay</span>}
              </button>
              <Cures finding={finding} />
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}

function Cures({ finding }: { finding: Finding }) {
  return (
    <div class="buttons">
      {curesFor(finding).map((cure) => (
        <button
          type="button"
          class="cure"
          key={cure.label}
          disabled={isChecking.value}
          onClick={() => Promise.resolve(cure.apply()).catch(report)}
        >
          {cure.label}
        </button>
      ))}
    </div>
  );
}

function Replay({ finding, index }: { finding: Finding; index: number }) {
  const [isPlaying, setPlaying] = useState(!matchMedia("(prefers-reduced-motion)").matches);
  const [showsTest, setShowsTest] = useState(false);
  const list = useRef<HTMLOListElement>(null);
  const last = finding.run.length - 1;

  function go(to: number, keepsPlaying = false) {
    setPlaying(keepsPlaying);
    if (replay.value) replay.value = { finding, index: to };
  }

  useEffect(() => {
    const element = bpmn.find(finding.run[index]?.element ?? null);
    if (element?.parent) bpmn.get("canvas").scrollToElement(element, 40);
    list.current?.children[index]?.scrollIntoView({ block: "nearest" });
    const timer = isPlaying && index < last ? setTimeout(go, STEP_MS, index + 1, true) : 0;
    return () => clearTimeout(timer);
  }, [index, isPlaying]);

  return (
    <div class={`replay ${finding.severity}`}>
      <div class="about">
        <p>
          <code>{finding.rule}</code> {finding.message}
        </p>
        <Cures finding={finding} />
        <div class="buttons">
          <button
            type="button"
            onClick={() => {
              replay.value = null;
            }}
          >
            All findings
          </button>
          <button type="button" onClick={() => setShowsTest(true)}>
            Keep as a test
          </button>
        </div>
      </div>
      {last >= 0 && (
        <div class="run">
          <div class="buttons">
            <button type="button" disabled={index === 0} onClick={() => go(index - 1)}>
              Back
            </button>
            <button type="button" disabled={index === last} onClick={() => go(index + 1)}>
              Next
            </button>
            <button type="button" onClick={() => go(0, true)}>
              Play again
            </button>
            <small>
              Step {index + 1} of {last + 1}
            </small>
          </div>
          <ol ref={list}>
            {finding.run.map((step, position) => (
              <li key={position} aria-current={position === index} class={position > index ? "ahead" : ""}>
                <button type="button" onClick={() => go(position)}>
                  {step.text}
                </button>
              </li>
            ))}
          </ol>
        </div>
      )}
      {showsTest && (
        <Dialog title="Keep this run as a test" onClose={() => setShowsTest(false)}>
          <p>Put it beside maestro.toml. It fails until the finding is cured and the diagram is saved.</p>
          <Copyable text={finding.test} name={`${finding.test.match(/def (\w+)/)?.[1]}.py`} />
        </Dialog>
      )}
    </div>
  );
}
