//! Steps for a project's build.zig, for Zig 0.15:
//!
//!     const wick = @import("wick").init(b);
//!     _ = wick.addProfileStep(program, .{});
//!     _ = wick.addBenchStep(program.root_module, .{});

const std = @import("std");
const Step = std.Build.Step;
const Wick = @This();

owner: *std.Build,
program: []const u8,
flags: []const u8,
output: ?[]const u8,

/// Declares the options -Dwick, -Dwick-flags and -Dwick-output, so call it once.
pub fn init(b: *std.Build) Wick {
    return .{
        .owner = b,
        .program = b.option([]const u8, "wick", "The wick program (default: from PATH)") orelse "wick",
        .flags = b.option([]const u8, "wick-flags", "More of wick's options, such as \"-e wall\"") orelse "",
        .output = b.option([]const u8, "wick-output", "Record to this file instead of opening the viewer"),
    };
}

pub const ProfileOptions = struct {
    name: []const u8 = "profile",
    /// wick's options, such as `&.{ "-F", "4999" }`.
    flags: []const []const u8 = &.{},
    /// The program's arguments, unless some follow `--` on the command line.
    args: []const []const u8 = &.{},
    /// Record to this file instead of opening the viewer. Its ending tells the format.
    output: ?[]const u8 = null,
};

/// Adds `zig build profile`, which builds a program or a test and runs it under wick.
pub fn addProfileStep(wick: Wick, artifact: *Step.Compile, options: ProfileOptions) *Step.Run {
    const b = wick.owner;
    const run = b.addSystemCommand(&.{wick.program});
    if (wick.output orelse options.output) |path| run.addArgs(&.{ "record", "-o", path });
    run.addArgs(options.flags);
    var flags = std.mem.tokenizeScalar(u8, wick.flags, ' ');
    while (flags.next()) |flag| run.addArg(flag);
    run.addArg("--");
    run.addArtifactArg(artifact);
    run.addArgs(b.args orelse options.args);
    // The viewer needs the terminal, and a profile must never come from the cache.
    run.stdio = .inherit;
    b.step(options.name, b.fmt("Profile {s} with wick", .{artifact.name})).dependOn(&run.step);
    return run;
}

pub const BenchOptions = struct {
    name: []const u8 = "bench",
};

/// Adds `zig build bench`, which builds the module's tests named "bench:…" into zig-out/bin/bench.
/// That program lists them with --list and runs one by its name, as wick.json asks.
pub fn addBenchStep(wick: Wick, module: *std.Build.Module, options: BenchOptions) *Step.Compile {
    const b = wick.owner;
    // Embedded, so that it is found whether this file is a package or is imported by its path.
    const runner = b.addWriteFiles().add("bench_runner.zig", @embedFile("bench_runner.zig"));
    const tests = b.addTest(.{
        .name = options.name,
        .root_module = module,
        .filters = &.{"bench:"},
        .test_runner = .{ .path = runner, .mode = .simple },
    });
    b.step(options.name, "Build the benchmarks for `wick bench`")
        .dependOn(&b.addInstallArtifact(tests, .{}).step);
    return tests;
}

/// Zig asks every package for this. This one has nothing of its own to build.
pub fn build(_: *std.Build) void {}
