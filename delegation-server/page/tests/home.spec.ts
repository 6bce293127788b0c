import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, test } from "./site";

const MARKUP = "<img src=x onerror=alert(1)> It is hot.";

test("a council's minutes are shown, and its request runs once approved", async ({ page, site }) => {
  const function_requests = [
    { function: "fan", params: { state: "on" } },
    { function: "door", params: { state: "off" } },
  ];
  const content = JSON.stringify({ response: MARKUP, function_requests });
  const model = createServer((request, response) => {
    request.resume().on("end", () => response.end(JSON.stringify({ choices: [{ message: { content } }] })));
  });
  await once(model.listen(0, "127.0.0.1").unref(), "listening");
  await site.server();
  await site.fleet(
    "home",
    `[[agent]]
     name = "house"
     gpio = [{ action = "fan", pin = 17 }, { action = "door", pin = 18 }]
     [agent.home]
     function = [{ action = "fan", policy = "ask" }]
     entity = [{ name = "climate", character = "Brisk." }]
     model = [{ name = "scripted", url = "http://127.0.0.1:${(model.address() as AddressInfo).port}" }]`,
  );
  await page.goto(`${site.url}/#/home`);
  await expect(page.getByText("Nothing has been noticed or asked yet.")).toBeVisible();
  await site.call("agents/house/home-change", { call: "council", event: { type: "temperature_anomaly" } });
  const councils = page.getByRole("region", { name: "Councils" });
  await expect(councils).toContainText(`Climate ${MARKUP}`);
  await expect(councils).toContainText("door · state off Refused");
  await page.getByRole("button", { name: "Approve" }).click();
  await expect(councils).toContainText("fan · state on Success");
  await expect(page.getByRole("region", { name: "Waiting for approval" })).toBeHidden();
  model.close();
});
