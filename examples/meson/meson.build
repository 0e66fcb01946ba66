project('collatz', 'c', meson_version: '>=0.61', default_options: ['buildtype=debugoptimized'])

collatz = executable('collatz', 'collatz.c')

wick_targets = {
  'profile': {'command': [collatz, '1000000']},
  'flame': {'command': [collatz, '1000000'], 'options': ['--title', 'Collatz chains'],
            'output': 'flame.svg'},
}
# A copy of PREFIX/share/wick/meson.
subdir('wick')
