// Buttons for an agent's actions, made from their definitions. Each press is a mission like any other.

import type { JSX } from "preact";
import { canControl } from "../fleet";
import { words } from "../format";
import type { Action, Agent, Parameter } from "../types";
import { useSubmit } from "./delegation";
import { tell } from "./Toasts";

/** Vehicle leaves that need places, which the map gives. */
const NEED_PLACES = ["move-to", "move-path", "search-area", "pick-up", "drop-off"];
/** A longer choice is a menu instead of a row of buttons. */
const MAX_BUTTONS = 4;

export function isSimple(action: Action): boolean {
  return !NEED_PLACES.includes(action.name);
}

function Field({ parameter }: { parameter: Parameter }): JSX.Element {
  const { name, required, min, max, one_of } = parameter;
  if (one_of) {
    return (
      <select name={name} aria-label={name} required={required}>
        <option value="">{name}</option>
        {one_of.map((word) => (
          <option key={word}>{word}</option>
        ))}
      </select>
    );
  }
  const shared = { name, required, placeholder: name, "aria-label": name };
  return (min ?? max) === undefined ? (
    <input {...shared} />
  ) : (
    <input {...shared} type="number" step="any" min={min} max={max} />
  );
}

/** What was typed: a number or a truth value if it reads as one, and else text. */
function typed(text: string, parameter?: Parameter): unknown {
  if (parameter?.one_of) return text;
  const isNumber = (parameter?.min ?? parameter?.max) !== undefined || String(Number(text)) === text;
  return isNumber ? Number(text) : text === "true" || text === "false" ? text === "true" : text;
}

/** An award is over before the second click of a double click, which would run the action again. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1) event.preventDefault();
}

export function ActionButtons({ agent, action }: { agent: Agent; action: Action }): JSX.Element {
  const parameters = action.parameters ?? [];
  const choice = parameters.find(({ one_of }) => one_of && one_of.length <= MAX_BUTTONS);
  const [busy, delegate] = useSubmit();
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    const fields = [...new FormData(event.target as HTMLFormElement, event.submitter)].filter(
      ([, text]) => text !== "",
    );
    const entries = fields.map(([name, text]) => [
      name,
      typed(
        `${text}`,
        parameters.find((it) => it.name === name),
      ),
    ]);
    const task = {
      name: action.name,
      params: Object.fromEntries(entries),
      common_params: { execunit: `/${agent.name}` },
    };
    const reply = await delegate(JSON.stringify(task));
    tell({
      text: reply.message || `${agent.name} has accepted ${action.name}.`,
      good: reply.success,
      mission: reply.id,
    });
  };
  const disabled = busy || !canControl() || !agent.online;
  return (
    <form class="actions" aria-label={action.name} onSubmit={submit}>
      {parameters.map((parameter) => parameter !== choice && <Field key={parameter.name} parameter={parameter} />)}
      {choice?.one_of?.map((word) => (
        <button
          type="submit"
          onClick={ignoreSecondClick}
          key={word}
          name={choice.name}
          value={word}
          disabled={disabled}
        >
          {words(word)}
        </button>
      )) ?? (
        <button type="submit" onClick={ignoreSecondClick} disabled={disabled}>
          Run
        </button>
      )}
    </form>
  );
}
