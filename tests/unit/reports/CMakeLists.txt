profd_test(unit reports profd_api profd_cli_common profd_format profd_why)
