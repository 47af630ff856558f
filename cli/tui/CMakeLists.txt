profd_library(tui profd_cli_common profd_api profd_format profd_query profd_why PkgConfig::ncursesw)
