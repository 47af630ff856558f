profd_test(system collect nlohmann_json::nlohmann_json profd_sampler)
