import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const chromium = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();

export default defineConfig({
  workers: 1,
  reporter: "list",
  // Long enough for a loaded machine. Only a failure waits them out.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    launchOptions: { executablePath: chromium },
    locale: "en-GB",
    screenshot: "only-on-failure",
    actionTimeout: 60_000,
  },
  projects: [
    { name: "tests", testDir: "tests" },
    { name: "bench", testDir: "bench", timeout: 900_000 },
  ],
});
