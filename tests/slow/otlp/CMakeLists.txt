profd_test(slow otlp profd_api profd_push)
