// One of a few options, as a row of radio buttons.

import type { JSX } from "preact";

interface Props<K extends string> {
  label: string;
  options: Record<K, string>;
  chosen: K;
  onChoose: (key: K) => void;
  disabled?: boolean;
}

export function Choice<K extends string>({ label, options, chosen, onChoose, disabled }: Props<K>): JSX.Element {
  return (
    <fieldset class="choice" aria-label={label} disabled={disabled}>
      {(Object.keys(options) as K[]).map((key) => (
        <label key={key}>
          <input type="radio" name={label} checked={key === chosen} onChange={() => onChoose(key)} />
          {options[key]}
        </label>
      ))}
    </fieldset>
  );
}
