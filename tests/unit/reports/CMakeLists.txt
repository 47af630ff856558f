profd_test(unit reports profd_api profd_format)
