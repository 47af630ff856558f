profd_test(unit service profd_config profd_history profd_http profd_metrics profd_push)
