// Everything that comes from the server is set as text, never as markup.
const find = (selector, within = document) => within.querySelector(selector);
const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
let state = null;

async function ask(path, method = "GET") {
  const headers = { "X-Console-Token": sessionStorage.token || "none" };
  const signal = method === "GET" ? AbortSignal.timeout(15000) : null;
  const response = await fetch(`api/${path}`, { method, headers, signal });
  if (response.status === 401 && !find("#login").open) find("#login").showModal();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// A hidden page asks for nothing, which lets the server rest.
async function repeat(everyMs, job, onFailure) {
  for (;;) {
    const due = pause(everyMs);
    if (!document.hidden && !find("#login").open) await job().catch(onFailure);
    await due;
  }
}

function showStatus(element, level, message, text = element) {
  element.className = `status ${level}`;
  element.hidden = false;
  text.textContent = message;
}

function showFigures(figure, { rate_hz, delay_ms }) {
  const delay = delay_ms === null ? "" : ` · ${delay_ms.toFixed(0)} ms`;
  find(".figures", figure).textContent = `${rate_hz.toFixed(1)} Hz${delay}`;
}

function preview(figure, index, everyMs) {
  const image = find("img", figure);
  const refresh = async () => {
    const picture = await (await ask(`previews/${index}`)).blob();
    const shown = image.src;
    if (picture.size) {
      image.src = URL.createObjectURL(picture);
      URL.revokeObjectURL(shown);
      await image.decode();
    }
    image.hidden = !picture.size;
  };
  repeat(everyMs, refresh, () => (image.hidden = true));
}

async function press(button, path, doing) {
  button.disabled = button.isBusy = true;
  showStatus(find("#answer"), "", doing);
  try {
    const { level, message } = await (await ask(path, "POST")).json();
    showStatus(find("#answer"), level, message);
  } catch (error) {
    showStatus(find("#answer"), "error", error.message);
  }
  button.disabled = button.isBusy = false;
}

function calibrationRow({ name, is_in_use, made, summary, has_report }) {
  const row = copyOf("#calibration");
  const [day, time] = made.split("_");
  find("b", row).textContent = `${day} ${time.replaceAll("-", ":")}${is_in_use ? " · in use" : ""}`;
  find("span", row).textContent = summary;
  find(".report", row).hidden = !has_report;
  find(".report", row).onclick = async () => {
    find("#report iframe").srcdoc = await (await ask(`reports/${name}`)).text();
    find("#report").showModal();
  };
  find(".restore", row).hidden = is_in_use;
  find(".restore", row).onclick = ({ target }) => press(target, `restore/${name}`, "Going back…");
  return row;
}

function noteRow({ name, level, message }) {
  const row = copyOf("#note");
  find("b", row).textContent = name;
  showStatus(row, level, message, find("span", row));
  return row;
}

async function refreshState() {
  const news = await (await ask("state")).json();
  if (state && news.cameras.length !== state.cameras.length) return location.reload();
  find("#link").hidden = true;
  showFigures(find("#panorama"), news.panorama);
  news.cameras.forEach((camera, index) => {
    let figure = find("#cameras").children[index];
    if (!figure) preview((figure = find("#cameras").appendChild(copyOf("#camera"))), index + 1, 200);
    find("b", figure).textContent = find("img", figure).alt = camera.name;
    showFigures(figure, camera);
    showStatus(find(".status", figure), camera.level, camera.message);
  });
  find("#notes").replaceChildren(...news.notes.map(noteRow));
  const stream = find("#stream");
  stream.textContent = news.is_streaming ? "Stop streaming" : "Start streaming";
  stream.disabled = stream.isBusy || news.is_streaming === null;
  stream.title = news.is_streaming === null ? "No stream URL was given at the start" : "";
  if (news.revision !== state?.revision) {
    const rows = (await (await ask("calibrations")).json()).map(calibrationRow);
    find("#calibrations").replaceChildren(...(rows.length ? rows : ["None yet."]));
  }
  state = news;
}

find("#calibrate").onclick = ({ target }) => press(target, "calibrate", "Calibrating…");
find("#stream").onclick = ({ target }) =>
  press(target, state.is_streaming ? "stop_streaming" : "start_streaming", "Switching…");
find("#login").onclose = () => (sessionStorage.token = find("#login input").value.replace(/[^ -~]/g, ""));
repeat(500, refreshState, () => (find("#link").hidden = find("#login").open));
preview(find("#panorama"), 0, 100);
