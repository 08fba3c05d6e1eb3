// Loaded with `node --require`. Shifts the clock by the ms in the file clock-offset, which is read again on SIGUSR2.
const { readFileSync } = require("node:fs");

const getRealTime = Date.now;
const readOffset = () => Number(readFileSync("clock-offset", "utf8"));
let offset = readOffset();
process.on("SIGUSR2", () => (offset = readOffset()));
Date.now = () => getRealTime() + offset;
