let x; const memory = () => Buffer.from(x.memory.buffer);
const text = p => memory().toString("utf8", p, memory().indexOf(0, p));
const own = { puts: p => console.log(text(p)), float_of_str_ok: () => 1, f_pow: Math.pow,
  float_of_str: p => Number(text(p).replace("inf", "Infinity")),
  str_of_float(f) { const s = Object.is(f, -0) ? "-0.0" : String(f), p = x.__lang_bump.value + 8;
    memory().writeUInt32LE(s.length, p - 4); memory().write(s + "\0", p); x.__lang_bump.value += 48; return p; } };
const env = new Proxy({}, { get: (_, n) => own[n = n.replace("__lang_", "")] ?? Math[n] ?? (() => 0) });
x = new WebAssembly.Instance(new WebAssembly.Module(require("fs").readFileSync("repro.wasm")), { env }).exports;
x.main();
