// Loaded with `node --require`. Fixes the program's clock at CLOCK, in milliseconds since 1970.
Date.now = () => Number(process.env.CLOCK);
