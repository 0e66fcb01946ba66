var sink: u64 = 0;

fn inner(round: u64) void {
    const cell: *volatile u64 = &sink;
    cell.* = cell.* *% 31 +% round;
}

noinline fn outer(rounds: u64) void {
    for (0..rounds) |round| {
        @call(.always_inline, inner, .{round}); // calls inner
    }
}

export fn run(rounds: u64) void {
    outer(rounds);
}
