// Write or drop in a task, see its mistakes at their lines, preview the plan, and delegate.

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { type Answer, call } from "../api";
import { canControl, useFleet, whereIs } from "../fleet";
import { count } from "../format";
import { advance, frameOf, fromMap, toMap } from "../map/geometry";
import { PlanSummary, recordOf, useDelegation } from "../parts/delegation";
import { Empty } from "../parts/Empty";
import { Icon } from "../parts/Icon";
import { MissionMap } from "../parts/MissionDetail";
import { Timeline } from "../parts/Timeline";
import { tell } from "../parts/Toasts";
import type { Agent } from "../types";
import type { View } from ".";

const MAX_BYTES = 4 << 20;

interface Verdict {
  task_type: "tst" | "goal";
  leaves: number;
  errors: { line: number | null; pointer: string; message: string }[];
}

/** The text outlives a visit to another view. */
let kept = "";

/** A task that this fleet can do. */
function example(agents: Agent[]): string {
  const vehicle = agents.find((agent) => agent.position && agent.actions.includes("move-to"));
  const here = vehicle && whereIs(vehicle);
  if (!here)
    return "name: seq\nlabel: example\nchildren:\n  - name: wait\n    params: {duration: 3s}\n  - name: noop\n";
  const near = (east: number, north: number): string => {
    const point = fromMap(...toMap(advance(here, [east, north, 0], 1)), frameOf(here));
    return JSON.stringify(point).replaceAll('"', "").replace(/[:,]/g, "$& ");
  };
  return `# A goal: the planner decides who goes where.\nvisit:\n  north: ${near(0, 150)}\n  east: ${near(200, 0)}\nreturn: true\n`;
}

function Page(): JSX.Element {
  const fleet = useFleet();
  const [text, setText] = useState(kept);
  const [verdict, setVerdict] = useState<Answer<Verdict>>();
  const editor = useRef<HTMLTextAreaElement>(null);
  const marks = useRef<HTMLDivElement>(null);
  const { plan, busy, preview, delegate } = useDelegation(text);
  useEffect(() => {
    kept = text;
    let wanted = true;
    const check = async (): Promise<void> => {
      const answer = text.trim() ? await call<Verdict>("check", { task_description: text }) : undefined;
      if (wanted) setVerdict(answer);
    };
    const timer = setTimeout(check, 250);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [text, fleet.epoch]);

  const read = (file?: File): void => {
    const reader = new FileReader();
    reader.onload = () => {
      const read = `${reader.result}`;
      if (read.includes("\ufffd")) tell({ text: `${file?.name} is not UTF-8 text; save it as UTF-8.`, good: false });
      else setText(read);
    };
    reader.onerror = () => tell({ text: `${file?.name} cannot be read.`, good: false });
    if (file && file.size > MAX_BYTES) tell({ text: `${file.name} is larger than the limit of 4 MiB.`, good: false });
    else if (file) reader.readAsText(file);
  };
  const drop = (event: DragEvent): void => {
    if (!event.dataTransfer?.files[0]) return;
    event.preventDefault();
    read(event.dataTransfer.files[0]);
  };
  const goTo = (line: number): void => {
    const lines = editor.current?.value.split("\n") ?? [];
    const start = lines.slice(0, line - 1).reduce((sum, before) => sum + before.length + 1, 0);
    editor.current?.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    editor.current?.focus();
  };
  const send = async (): Promise<void> => {
    const id = await delegate();
    if (id) location.hash = `#/missions/${id}`;
  };

  const errors = verdict?.errors ?? (verdict ? [{ line: null, pointer: "", message: verdict.message }] : []);
  const disabled = !verdict?.success || busy || !canControl();
  const planned = plan?.success ? recordOf(plan) : undefined;
  return (
    <div class="page compose">
      <section class="stack">
        <header class="heading">
          <h1>New task</h1>
          <div class="buttons">
            <button
              type="button"
              disabled={text.trim() !== ""}
              onClick={() => setText(example([...fleet.agents.values()]))}
            >
              Example
            </button>
            <label class="button">
              Open a file
              <input
                class="unseen"
                type="file"
                onChange={({ currentTarget: input }) => {
                  read(input.files?.[0]);
                  input.value = "";
                }}
              />
            </label>
          </div>
        </header>
        <div class="editor">
          <div ref={marks} aria-hidden="true">
            <pre>
              {text
                .split("\n")
                .map((_, index) => index + 1)
                .join("\n")}
            </pre>
            {errors.map(({ line }) => line && <mark key={line} style={{ "--row": line }} />)}
          </div>
          <textarea
            ref={editor}
            aria-label="Task"
            aria-invalid={errors.length > 0}
            placeholder="A task tree or a goal, in YAML, JSON or GeoJSON. You can drop a file here."
            spellcheck={false}
            autocapitalize="off"
            wrap="off"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
            onScroll={(event) => marks.current?.style.setProperty("top", `${-event.currentTarget.scrollTop}px`)}
            onDrop={drop}
          />
        </div>
        <ul class="verdict" aria-label="Mistakes" aria-live="polite">
          {errors.map(({ line, pointer, message }) => (
            <li key={`${pointer} ${message}`} class="bad-text">
              {line && (
                <button type="button" class="quiet" onClick={() => goTo(line)}>
                  Line {line}
                </button>
              )}{" "}
              {pointer && <code>{pointer}</code>} {message}
            </li>
          ))}
          {verdict?.success && (
            <li class="good-text">
              <Icon name="succeeded" /> A valid {verdict.task_type === "goal" ? "goal" : "tree"} with{" "}
              {count(verdict.leaves ?? 0, "leaf", "leaves")}.
            </li>
          )}
        </ul>
        <div class="buttons">
          <button type="button" class="primary" disabled={disabled} onClick={send}>
            Delegate
          </button>
          <button type="button" disabled={disabled} onClick={preview}>
            Preview the plan
          </button>
        </div>
      </section>
      <section class="card stack">
        {plan ? (
          <PlanSummary plan={plan} />
        ) : (
          <Empty title="No plan yet">A preview asks for offers and plans, but starts nothing.</Empty>
        )}
        {planned && <Timeline mission={planned} isPlan />}
        {planned && <MissionMap key={planned.id} mission={planned} />}
      </section>
    </div>
  );
}

export const compose: View = { path: "new", title: "New task", icon: "M12 5v14M5 12h14", Page };
