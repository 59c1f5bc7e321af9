// Opens a flame graph in headless Chromium, acts as a user would, and prints what shows after each step, as JSON.
//
//   node browse.js FILE.svg [click=NAME | hover=NAME | type=TEXT | key=KEY | reset | screenshot=FILE]...
const { spawn } = require("child_process");
const fs = require("fs");
const path = require("path");

const [file, ...steps] = process.argv.slice(2);
const flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--window-size=1400,900"];
const offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"];
const browser = spawn("chromium", [...flags, ...offline, `--user-data-dir=${path.resolve("chromium")}`], {
  stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
});
const deadline = setTimeout(() => browser.kill("SIGKILL") && process.exit(2), 120_000);

const waiting = new Map();
const problems = [];
let [received, lastId, sessionId] = ["", 0, undefined];
browser.stdio[4].setEncoding("utf8").on("data", (data) => {
  const messages = (received + data).split("\0");
  received = messages.pop();
  for (const message of messages.map(JSON.parse)) {
    if (/exceptionThrown|javascriptDialogOpening/.test(message.method)) problems.push(message.params);
    waiting.get(message.id ?? message.method)?.(message.result ?? message.error);
  }
});
const next = (key) => new Promise((resolve) => waiting.set(key, resolve));

function send(method, params = {}) {
  browser.stdio[3].write(JSON.stringify({ id: ++lastId, sessionId, method, params }) + "\0");
  return next(lastId);
}

async function inPage(action, ...values) {
  const expression = `(${action})(...${JSON.stringify(values)})`;
  const { result, exceptionDetails } = await send("Runtime.evaluate", { expression, returnByValue: true });
  if (exceptionDetails) problems.push(exceptionDetails);
  return result.value;
}

function state() {
  const shown = [...document.querySelectorAll("#frames > g")].filter((group) => group.getBoundingClientRect().width > 0);
  const frames = shown.map(({ children: [title, rect, text] }) => ({
    name: title.textContent.replace(/ \([^(]*$/, ""),
    text: text.textContent,
    width: rect.getBoundingClientRect().width,
    fill: getComputedStyle(rect).fill,
  }));
  const text = (id) => document.getElementById(id).textContent;
  return { frames, matched: text("matched"), details: text("details"), scripts: document.querySelectorAll("script").length };
}

function middleOf(name) {
  const title = [...document.querySelectorAll("title")].find((title) => title.textContent.startsWith(`${name} (`));
  const { x, y, width, height } = (title?.nextSibling ?? document.getElementById(name)).getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

async function mouse(name, types) {
  const place = await inPage(middleOf, name);
  for (const type of types) await send("Input.dispatchMouseEvent", { type, ...place, button: "left", clickCount: 1 });
}

const actions = {
  hover: (name) => mouse(name, ["mouseMoved"]),
  click: (name) => mouse(name, ["mousePressed", "mouseReleased"]),
  reset: () => actions.click("reset"),
  key: (key) => send("Input.dispatchKeyEvent", { type: "keyDown", key }),
  type: (text) => actions.key("/").then(() => send("Input.insertText", { text })),
  screenshot: async (name) => fs.writeFileSync(name, (await send("Page.captureScreenshot")).data, "base64"),
};

async function main() {
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  await send("Page.enable");
  await send("Runtime.enable");
  await Promise.all([next("Page.loadEventFired"), send("Page.navigate", { url: `file://${path.resolve(file)}` })]);
  const states = [await inPage(state)];
  for (const step of steps) {
    const [action, value] = step.split(/=(.*)/);
    await actions[action](value);
    states.push(await inPage(state));
  }
  console.log(JSON.stringify({ states, problems }));
  sessionId = undefined;
  browser.on("exit", () => clearTimeout(deadline));
  send("Browser.close");
}
main();
