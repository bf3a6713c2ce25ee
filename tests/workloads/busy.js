// busy.js SECONDS: interpreted and compiled JavaScript, built-in functions and garbage.
function fibonacci(n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function shuffleText(seed) {
    const items = Array.from({length: 2000}, (_, i) => ({key: (i * seed) % 997, text: "item " + i}));
    items.sort((a, b) => a.key - b.key);
    return JSON.parse(JSON.stringify(items)).map((item) => item.text.replace(/\d+/, "n")).length;
}

function repeatFor(milliseconds, work) {
    for (const end = Date.now() + milliseconds; Date.now() < end;)
        work();
}

for (let round = 1, end = Date.now() + 1000 * process.argv[2]; Date.now() < end; round++) {
    repeatFor(20, () => fibonacci(26));
    repeatFor(20, () => shuffleText(round));
}
