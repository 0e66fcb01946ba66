project('wick', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
fs = import('fs')
static = get_option('static')
list_files = find_program('tools/list-files')

add_project_arguments('-D_GNU_SOURCE', '-fvisibility=hidden', '-ffunction-sections',
  '-fdata-sections', '-fstack-protector-strong',
  cc.get_supported_arguments('-Wshadow', '-Wconversion', '-Wstrict-prototypes',
    '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wundef', '-Wwrite-strings',
    '-Wimplicit-fallthrough', '-Wno-missing-field-initializers', '-Wno-format-truncation'),
  language: 'c')
add_project_link_arguments('-Wl,--gc-sections', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', '-w',
    language: 'c')
endif

# By their names for pkg-config. libiberty exists only as an archive, so libwick carries it along.
packages = {'libbpf': '-lbpf', 'libdw': '-ldw', 'libelf': '-lelf', 'libzstd': '-lzstd',
  'zlib': '-lz', 'liblzma': '-llzma', 'libutf8proc': '-lutf8proc', 'jansson': '-ljansson',
  'libpcre2-8': '-lpcre2-8'}
libraries = [dependency('threads'), cc.find_library('m'), cc.find_library('iberty', static: true)]
link_flags = []
foreach name, flag : packages
  libraries += dependency(name, static: static, include_type: 'system')
  link_flags += flag
endforeach

settings = configuration_data()
settings.set_quoted('WICK_VERSION', meson.project_version())
configure_file(output: 'version.h', configuration: settings)
includes = include_directories('.', 'src', 'include')

# Every .c file in a room of src/, or one folder below, is built;
# `./dev` notices new ones. An eBPF program
# src/capture/bpf/kernel/NAME.bpf.c becomes the skeleton "NAME.skel.h", and a script or style in
# a folder's assets/ becomes the bytes "FILE.inc".
generated = []

bpf_compiler = find_program('clang', 'clang-14', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)
bpf_architecture = {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()]
system_headers = '/usr/include/@0@-linux-gnu'.format(build_machine.cpu_family())
foreach source : run_command(list_files, 'src/capture/bpf/kernel/*.bpf.c', check: true).stdout().split()
  name = fs.name(source).split('.')[0]
  object = custom_target(name + '.bpf.o', input: source, output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [bpf_compiler, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', '-Werror',
      '-Wno-missing-field-initializers',
      '-D__TARGET_ARCH_' + bpf_architecture, '-I', '@CURRENT_SOURCE_DIR@/src',
      # BTF names each source file, and a released program should not say where it was built.
      '-fdebug-compilation-dir=.',
      '-idirafter', system_headers, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  # Linking keeps the BTF and drops the DWARF.
  linked = custom_target(name + '.linked.o', input: object, output: name + '.linked.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  generated += custom_target(name + '.skel.h', input: linked, output: name + '.skel.h',
    capture: true, command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'])
endforeach

embed = find_program('tools/embed.py')
foreach asset : run_command(list_files, 'src/*/assets/*', check: true).stdout().split()
  generated += custom_target(fs.name(asset) + '.inc', input: asset, output: '@PLAINNAME@.inc',
    command: [embed, '@INPUT@', '@OUTPUT@'])
endforeach

# The library that wick preloads into a command. It is linked to no C library, so that any loads it,
# and built the same way whatever the options: it relies on calls that the optimiser makes jumps.
preload_layout = files('src/capture/preload/library/layout.ld')
preload = custom_target('wick-heap.so', output: 'wick-heap.so',
  input: run_command(list_files, 'src/capture/preload/library/*.c', 'src/capture/preload/loadable.c',
    check: true).stdout().split(),
  depend_files: [preload_layout, run_command(list_files, 'src/capture/preload/library/*.h',
    check: true).stdout().split(), 'src/capture/preload/bare.h', 'src/capture/preload/channel.h',
    'src/capture/preload/loadable.h'],
  command: [cc.cmd_array(), '-std=gnu17', '-O2', '-Wall', '-Wextra', '-Wshadow',
    '-Wno-missing-field-initializers', '-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-ffreestanding',
    '-fno-stack-protector', '-fasynchronous-unwind-tables', '-fvisibility=hidden', '-fPIC',
    host_machine.cpu_family() == 'aarch64' ? ['-mno-outline-atomics'] : [],
    '-I', '@CURRENT_SOURCE_DIR@/src', '-shared', '-nostdlib', '-fuse-ld=bfd', '-T', preload_layout,
    '-Wl,-z,now,-z,norelro,-z,initfirst,-z,noexecstack,--hash-style=gnu,--build-id,-e,run_keeper',
    '@INPUT@', '-o', '@OUTPUT@'])
generated += custom_target('wick-heap.so.inc', input: preload, output: '@PLAINNAME@.inc',
  command: [embed, '@INPUT@', '@OUTPUT@'])

engine_sources = []
foreach folder : ['base', 'machine', 'model', 'object', 'unwind', 'symbol', 'runtime', 'ingest', 'capture', 'query',
                  'format', 'render', 'engine']
  engine_sources += run_command(list_files, 'src/@0@/*.c'.format(folder),
    'src/@0@/*/*.c'.format(folder), check: true).stdout().split()
endforeach
engine = static_library('wick-engine', engine_sources, generated, pic: not static,
  include_directories: includes, dependencies: libraries)

front_sources = run_command(list_files, 'src/annotate/*.c', 'src/annotate/*/*.c',
  'src/agent/*.c', 'src/agent/*/*.c',
  'src/term/*.c', 'src/tui/*.c', 'src/tui/*/*.c',
  'src/bench/*.c', 'src/bench/*/*.c', 'src/compat/*.c', check: true).stdout().split()
# Always as an archive: the shared library takes 2 ms to relocate. libwick does without it.
capstone = cc.find_library('capstone', static: true)
front = static_library('wick-front', front_sources, include_directories: includes,
  dependencies: libraries)

internals = declare_dependency(link_whole: [front, engine], include_directories: includes,
  dependencies: [capstone, libraries])

cli_sources = run_command(list_files, 'src/cli/*.c', 'src/cli/*/*.c',
  check: true).stdout().split()
# The fuzzer links this too, with a main of its own.
commands = static_library('wick-commands', cli_sources, generated, pic: not static,
  include_directories: includes, dependencies: libraries)
wick = executable('wick', objects: commands.extract_all_objects(recursive: false),
  dependencies: internals,
  link_args: static ? ['-static'] : [], install: true)

if not static and not get_option('fuzz')
  # The soname changes only if a released function does, which is never.
  exports = files('src/engine/libwick.map')
  shared_library('wick', link_whole: engine, dependencies: libraries, link_depends: exports,
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'src/engine/libwick.map',
    version: meson.project_version(), soversion: '0', install: true)
  custom_target('libwick.a', input: engine, output: 'libwick.a',
    command: [find_program('tools/seal-archive'), '@INPUT@', '@OUTPUT@', cc.cmd_array()],
    install: true, install_dir: get_option('libdir'), install_tag: 'devel')
  install_headers('include/wick.h')
  # Requires.private would make even users of the shared library install those packages' headers.
  import('pkgconfig').generate(name: 'wick', description: 'Record, load, query and export profiles',
    libraries: ['-L${libdir}', '-lwick'], libraries_private: [link_flags, '-lm', '-pthread'])
endif

# The program prints its own man page and completions. A cross build that can't run it builds a
# second one for this machine, from the same sources.
describer = wick
if not meson.can_run_host_binaries()
  add_languages('c', native: true)
  native_cc = meson.get_compiler('c', native: true)
  native_libraries = [dependency('threads', native: true), native_cc.find_library('m'),
    native_cc.find_library('iberty', static: true), native_cc.find_library('capstone', static: true)]
  foreach name, flag : packages
    native_libraries += dependency(name, native: true, include_type: 'system')
  endforeach
  describer = executable('wick-native', engine_sources, front_sources, cli_sources, generated,
    native: true, build_by_default: false, c_args: ['-D_GNU_SOURCE', '-w'],
    override_options: ['optimization=0', 'debug=false'], include_directories: includes,
    dependencies: native_libraries)
endif
data = get_option('datadir')
foreach page : [
  ['wick.1', ['help', '--man'], get_option('mandir') / 'man1'],
  ['wick.bash', ['completions', 'bash'], data / 'bash-completion/completions'],
  ['_wick', ['completions', 'zsh'], get_option('zsh_completions') == '' ?
    data / 'zsh/site-functions' : get_option('zsh_completions')],
  ['wick.fish', ['completions', 'fish'], data / 'fish/vendor_completions.d'],
]
  custom_target(page[0], output: page[0], command: [describer, page[1]], capture: true,
    install: true, install_dir: page[2], install_tag: 'doc')
endforeach
install_subdir('docs', install_dir: data / 'doc/wick', strip_directory: true, install_tag: 'doc')

subdir('helpers')

# tests/unit/NAME.c is a cmocka program, and tests/bench/NAME.c a measuring program.
if get_option('tests')
  cmocka = dependency('cmocka', include_type: 'system')
  support = static_library('test-support',
    run_command(list_files, 'tests/support/*.c', check: true).stdout().split(),
    include_directories: 'tests', dependencies: [internals, cmocka])
  foreach kind : ['unit', 'bench']
    foreach source : run_command(list_files, 'tests/@0@/*.c'.format(kind), check: true).stdout().split()
      executable('@0@-@1@'.format(kind, fs.stem(source)), source, generated,
        include_directories: 'tests', link_with: support, dependencies: [internals, cmocka])
    endforeach
  endforeach
endif

# One program holds every fuzz target: with libFuzzer, or with a main that replays files.
if get_option('fuzz') or get_option('tests')
  fuzz = get_option('fuzz')
  executable(fuzz ? 'fuzzer' : 'fuzz-replay',
    run_command(list_files, 'tests/fuzz/*.c', check: true).stdout().split(),
    fuzz ? 'tests/fuzz/main/fuzzer.c' : 'tests/fuzz/main/replay.c',
    link_args: fuzz ? ['-fsanitize=fuzzer'] : [], link_with: commands, dependencies: internals)
endif
