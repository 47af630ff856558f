profd_test(unit containers profd_account profd_metrics)
