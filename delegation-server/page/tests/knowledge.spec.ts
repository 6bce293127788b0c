// The knowledge view: a query, the drawing and the schedules.

import { expect, test } from "./site";

const MARKUP = "<img src=x>";
const FLEET = `[[agent]]
name = "home"
[agent.network]
load = ["home.scs"]
remote_changes = true
schedule = [{ name = "lights-out", cron = "0 22 * * *", task.name = "noop" }]`;

test("a query leads to the graph, and a schedule can be cancelled", async ({ page, site }) => {
  await site.server();
  site.write("home.scs", `device -> lamp; tap;; lamp => nrel_room: hall; => nrel_note: [${MARKUP}];; room -> hall;;`);
  await site.fleet("home", FLEET);
  await page.goto(`${site.url}/#/knowledge`);
  const query = page.getByRole("region", { name: "Query" });
  const graph = page.getByRole("region", { name: "Graph" });
  const schedules = page.getByRole("region", { name: "Schedules" });

  await query.getByLabel("Pattern").fill("device -> ;;");
  await query.getByRole("button", { name: "Search" }).click();
  await expect(query).toContainText("line 1, column 11");
  await query.getByLabel("Pattern").fill("device _-> _x;; _x _=> nrel_note:: _note;;");
  await query.getByRole("button", { name: "Search" }).click();
  await expect(query.getByRole("cell")).toHaveText(["lamp", MARKUP]);

  await query.getByRole("button", { name: "lamp" }).click();
  await expect(graph.locator("a text")).toHaveText(["device", "lamp", "hall", `[${MARKUP}]`]);
  await expect(graph).toContainText("=> nrel_room");
  await graph.locator("a", { hasText: "hall" }).click();
  await expect(graph.locator("a text")).toHaveText(["lamp", "hall", "room"]);
  await expect(page.locator("main img")).toHaveCount(0);

  await expect(schedules).toContainText("0 22 * * *");
  await schedules.getByRole("button", { name: "Cancel" }).click();
  await expect(schedules).toContainText("Nothing is scheduled.");
});
