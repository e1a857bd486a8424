// The stream of pictures and states. The next is asked for once this one is on screen, so a hidden tab asks for none.

import { address, get } from "./common.js";

const SILENT_AFTER = 2000; // ms; the program answers several times a second, also while no frame comes
const GIVE_UP_AFTER = 10000; // on one connection, which may have broken without a word
const RETRY_AFTER = 500;
const GONE_AFTER = 2000; // of failing to connect

// `onTrouble` hears "silent", "reconnecting" or "gone". The next state means that it is over.
export function connect({ onPicture, onState, onTrouble, onStop }) {
  let lostAt = null;
  open();

  function open() {
    const socket = new WebSocket(new URL(address("stream"), location.href.replace(/^http/, "ws")));
    let picture = null;
    let timers = [];

    const stopWaiting = () => timers.splice(0).forEach(clearTimeout);
    const awaitAnswer = () => {
      stopWaiting();
      timers = [setTimeout(onTrouble, SILENT_AFTER, "silent"), setTimeout(retry, GIVE_UP_AFTER)];
    };
    const ask = () => {
      if (socket.readyState !== WebSocket.OPEN) return;
      socket.send("next");
      awaitAnswer();
    };
    const leave = () => {
      stopWaiting();
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
    };
    const retry = () => {
      leave();
      setTimeout(open, RETRY_AFTER);
    };

    awaitAnswer();
    socket.onopen = ask;
    socket.onclose = () => {
      lostAt ??= performance.now();
      get("layout").catch(() => {}); // a socket does not tell why it was refused, and this leads to the login
      onTrouble(performance.now() - lostAt < GONE_AFTER ? "reconnecting" : "gone");
      retry();
    };
    socket.onmessage = async ({ data }) => {
      if (data instanceof Blob) {
        picture = createImageBitmap(data);
        return;
      }
      const state = JSON.parse(data);
      if (state.stopped) {
        leave();
        return onStop(state.error);
      }
      stopWaiting();
      lostAt = null;
      try {
        if (picture) onPicture(await picture);
        if (socket.readyState === WebSocket.OPEN) onState(state);
      } finally {
        picture = null;
        requestAnimationFrame(ask);
      }
    };
  }
}
