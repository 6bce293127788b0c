// What a view says when it has nothing to show.

import type { ComponentChildren, JSX } from "preact";

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children && <p>{children}</p>}
    </div>
  );
}

export function NoAgents(): JSX.Element {
  return (
    <Empty title="No agents yet">
      Start some with <code>agent-tk run examples/fleet.toml</code> on this server's broker. They appear here as they
      connect.
    </Empty>
  );
}
