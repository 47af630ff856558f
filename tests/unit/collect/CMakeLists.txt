profd_test(unit collect profd_collect)
