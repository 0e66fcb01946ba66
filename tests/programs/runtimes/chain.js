// top calls a, which calls b, which calls c. Each call is short, so many samples fall in prologues.
function c(n) {
    let sum = 0;
    for (let i = 0; i < n; i++)
        sum += i * i;
    return sum;
}

function b(n) {
    return c(n) + 1;
}

function a(n) {
    return b(n) + 1;
}

function top() {
    const end = process.cpuUsage().user + 300000;
    while (process.cpuUsage().user < end)
        for (let i = 0; i < 1000000; i++)
            a(i & 3);
}

console.log(process.pid);
top();
