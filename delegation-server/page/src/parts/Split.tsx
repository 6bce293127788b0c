// A list beside the item that is open. A narrow screen shows one of them at a time.

import type { ComponentChildren, JSX } from "preact";
import { Icon } from "./Icon";

interface Props {
  /** The view's path and title. */
  path: string;
  title: string;
  isOpen: boolean;
  list: ComponentChildren;
  children: ComponentChildren;
}

export function Split({ path, title, isOpen, list, children }: Props): JSX.Element {
  return (
    <div class={isOpen ? "split open" : "split"}>
      <aside class="stack" aria-label={title}>
        {list}
      </aside>
      <div class="page">
        <a class="back" href={`#/${path}`}>
          <Icon name="back" /> {title}
        </a>
        {children}
      </div>
    </div>
  );
}
