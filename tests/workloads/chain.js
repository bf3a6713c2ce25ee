// chain.js SECONDS: outer calls middle, which calls leaf. Calls are short, so that frames are often half built.
const shapes = Array.from({length: 12}, (_, i) => ({["field" + i]: i, value: i}));

// Only this one multiplies, or takes a remainder.
function leaf(n) {
    return shapes[n % 12].value * n;
}

function middle(n) {
    return leaf(n) + leaf(n + 1, "an argument too many");
}

function outer(n) {
    return middle(n) + 1;
}

function repeat() {
    for (let i = 0; i < 10000; i++)
        outer(i);
}

for (const end = Date.now() + 1000 * process.argv[2]; Date.now() < end;)
    repeat();
