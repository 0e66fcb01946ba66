# Each build system's helper goes to share/wick/NAME, where CMake also looks for packages.
helpers = get_option('datadir') / 'wick'

foreach folder : ['cargo', 'meson', 'zig']
  install_subdir(folder, install_dir: helpers, install_tag: 'helpers')
endforeach

install_data('cmake/wick-config.cmake', install_dir: helpers / 'cmake', install_tag: 'helpers')
configure_file(input: 'cmake/wick-config-version.cmake.in', output: 'wick-config-version.cmake',
  configuration: {'VERSION': meson.project_version()}, format: 'cmake@',
  install_dir: helpers / 'cmake', install_tag: 'helpers')

# The agent's service, which nothing enables. systemd looks here below /usr and /usr/local.
install_data('systemd/wick-agent.service', install_dir: 'lib/systemd/system', install_tag: 'helpers')
install_data('systemd/agent.conf', install_dir: helpers / 'systemd', install_tag: 'helpers')

# Make searches the system's include folders, so that `include wick.mk` needs no path.
install_data('make/wick.mk', install_dir: get_option('includedir'), install_tag: 'helpers')
