// Calibrating, streaming and recording.
import { act } from "./requests.js";
import { find, setEnabled, setText } from "./dom.js";
import { onState, state } from "./state.js";

const OUTPUTS = ["streaming", "recording"];

onState(({ rig, outputs }) => {
  const calibration = rig?.calibration;
  setText(find("#calibrate"), calibration ? "Cancel" : "Calibrate");
  for (const starter of ["#drive", "#reframe"]) setEnabled(find(starter), !calibration);
  find("#activity").hidden = !calibration;
  if (calibration) {
    setText(find("#activity span"), `Calibrating. ${calibration.doing}`);
    setText(find("#activity small"), `${Math.round(calibration.seconds)} s`);
    if (calibration.share === null) find("#activity progress").removeAttribute("value");
    else find("#activity progress").value = calibration.share;
  }
  for (const name of OUTPUTS) setText(find(`#${name}`), `${outputs[name] ? "Stop" : "Start"} ${name}`);
  find("#recording").hidden = !("recording" in outputs);
  setEnabled(find("#streaming"), "streaming" in outputs);
  setText(find("#no-stream"), "streaming" in outputs ? "" : "No stream URL was given.");
});

find("#calibrate").onclick = () => act(state?.rig?.calibration ? "cancel" : "calibrate");
find("#drive").onclick = () => act("calibrate", { from_drive: true });
find("#reframe").onclick = () => act("calibrate", { reframe: true });
for (const name of OUTPUTS) find(`#${name}`).onclick = () => act(`${state?.outputs[name] ? "stop" : "start"}_${name}`);
