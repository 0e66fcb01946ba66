//! A test runner that lists the tests named "bench:…", or runs one of them and nothing else.

const std = @import("std");
const builtin = @import("builtin");

const usage_status = 2;

/// Zig calls a test "parser.test.bench:large". Its name here is what its author wrote.
fn benchmarkName(qualified: []const u8) ?[]const u8 {
    const at = std.mem.indexOf(u8, qualified, ".test.bench:") orelse return null;
    return qualified[at + ".test.".len ..];
}

fn fail(status: u8, comptime format: []const u8, arguments: anytype) noreturn {
    std.debug.print(format ++ "\n", arguments);
    std.process.exit(status);
}

fn list() !void {
    const output = std.fs.File.stdout();
    for (builtin.test_functions) |candidate| {
        try output.writeAll(benchmarkName(candidate.name) orelse continue);
        try output.writeAll("\n");
    }
}

fn find(wanted: []const u8) std.builtin.TestFn {
    var found: ?std.builtin.TestFn = null;
    for (builtin.test_functions) |candidate| {
        if (!std.mem.eql(u8, benchmarkName(candidate.name) orelse continue, wanted)) continue;
        if (found) |first|
            fail(usage_status, "{s} and {s} have one name; rename one", .{ first.name, candidate.name });
        found = candidate;
    }
    return found orelse fail(usage_status, "there is no test \"{s}\"; --list shows them", .{wanted});
}

pub fn main() !void {
    if (std.os.argv.len != 2) fail(usage_status, "usage: {s} --list | bench:NAME", .{std.os.argv[0]});
    const argument = std.mem.span(std.os.argv[1]);
    if (std.mem.eql(u8, argument, "--list")) return list();
    try find(argument).func();
}
