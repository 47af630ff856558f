# Parca scrapes profd, which needs http.token_file:  parca --config-path=parca.yaml
# Let Parca's group read it: chgrp parca /etc/profd/token; chmod 640 /etc/profd/token
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: profd
    scrape_interval: 10s
    authorization:
      credentials_file: /etc/profd/token
    static_configs:
      - targets: ["127.0.0.1:14099"]
    profiling_config:
      pprof_config:
        process_cpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        off_cpu: {enabled: true, path: /debug/pprof/offcpu, delta: true}
        memory: {enabled: true, path: /debug/pprof/memory}
        # Parca asks for Go's own profiles unless it is told not to.
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
