# Profile targets for a Meson project. Copy this folder into the project as `wick`, and write:
#
#     wick_targets = {
#       'profile': {'command': [program, '--its-flag']},
#       'flame': {'command': [program], 'options': ['-e', 'wall'], 'output': 'flame.svg'},
#     }
#     subdir('wick')
#
# A target builds its command and runs it under wick, in the build folder. It opens the viewer; with
# 'output' it only writes that file. The project still builds where wick is not installed.

wick_program = find_program('wick', required: false, native: true)
# Looked for again when the target runs, so that installing wick needs no new setup.
wick_path = wick_program.found() ? wick_program.full_path() : 'wick'

foreach wick_name, wick_target : wick_targets
  foreach wick_key : wick_target.keys()
    assert(wick_key in ['command', 'options', 'output'],
      'wick_targets: "@0@" has "@1@"; the keys are command, options and output'.format(wick_name, wick_key))
  endforeach
  assert('command' in wick_target, 'wick_targets: "@0@" lacks "command"'.format(wick_name))
  run_target(wick_name, command: [
    'env', '-C', meson.project_build_root(), wick_path,
    'output' in wick_target ? ['record', '-o', wick_target['output']] : [],
    wick_target.get('options', []), '--', wick_target['command'],
  ])
endforeach
