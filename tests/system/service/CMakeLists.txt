profd_test(system service profd_api profd_http PkgConfig::re2)
