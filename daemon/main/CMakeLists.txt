profd_program(profd profd_symbols profd_collect profd_config profd_func profd_serve CLI11::CLI11
              PkgConfig::libsystemd)
