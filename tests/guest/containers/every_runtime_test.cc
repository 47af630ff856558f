// Only the stage `containers` of scripts/test runs these.
#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>

#include "tests/guest/containers/runtime_machine.h"
#include "tests/support/files.h"
#include "tests/support/requirements.h"

namespace profd::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Key;

constexpr std::chrono::minutes kStartOfNode(3);
const std::string kKubelet = "/host/cache/kubelet/usr/bin/kubelet";
const std::string kNodeAddress = "192.0.2.1";  // given to the loopback device

bool Succeeds(const Command& command) {
  return WaitUntil([&] { return RunCommand(command).ok(); }, kStartOfNode);
}

class EveryRuntime : public RuntimeMachine {
 protected:
  void StartContainerd() {
    WriteText("/run/containerd.toml", R"(version = 2
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = "localhost/till:1"
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
      runtime_type = "io.containerd.runc.v2"
      options = { SystemdCgroup = true })");
    StartService("containerd", {"containerd", "--config", "/run/containerd.toml"});
    ASSERT_TRUE(Succeeds({"ctr", "version"}));
  }

  void StartKubelet() {
    OutputOf({"busybox", "ip", "address", "add", kNodeAddress + "/32", "dev", "lo"});
    WriteText("/etc/resolv.conf", "");
    WriteText("/run/kubelet.yaml", R"(---
      {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, address: 127.0.0.1,
      staticPodPath: /run/pods, cgroupDriver: systemd, localStorageCapacityIsolation: false, makeIPTablesUtilChains: false,
      evictionHard: {memory.available: 1Mi}, imageGCHighThresholdPercent: 100,
      authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: AlwaysAllow}})");
    StartService("kubelet",
                 {kKubelet, "--config=/run/kubelet.yaml", "--hostname-override=node-1", "--node-ip=" + kNodeAddress});
  }
};

void ExpectTheImageToRunAsTheManualSays() {
  const std::string manual = ReadText(SourcePath("docs/containers.md"));
  const size_t start = manual.find("docker run --detach");
  std::string command = manual.substr(start, manual.find("\nsudo", start) - start);
  OutputOf({"docker", "load", "--input", BuildPath("profd-image.tar")});
  OutputOf({"sh", "-c", command.insert(command.find("--detach"), "--network=none ")});
  EXPECT_TRUE(Succeeds({"sh", "-c", "docker exec profd profctl top --by container | grep -q ' profd$'"}));
  OutputOf({"docker", "stop", "profd"});
}

TEST_F(EveryRuntime, DockersAndContainerdsContainersHaveTheirNames) {
  StartContainerd();
  StartService("docker",
               {"dockerd", "--bridge=none", "--iptables=false", "--containerd=/run/containerd/containerd.sock"},
               "Environment=DOCKER_RAMDISK=1");
  StartProfd();
  ASSERT_TRUE(Succeeds({"docker", "load", "--input", TillArchive()}));
  ExpectTillIn("shop-api-1",
               OutputOf(Concat({"docker", "run", "--rm", "--network=none", "--name=shop-api-1", "--env=KEY=hunter2",
                                "--label=com.docker.compose.project=shop", "--label=com.docker.compose.service=api",
                                "--label=com.docker.compose.container-number=1", kTillImage},
                               Till("3"))));
  EXPECT_THAT(Top({"--by", "workload", "--image", kTillImage}), testing::ElementsAre(Key("shop-api")));
  const std::string metrics = OutputOf({"curl", "--silent", "http://127.0.0.1:14099/metrics"});
  EXPECT_THAT(metrics, HasSubstr(R"(profd_container_name_cpu_seconds_total{container_name="shop-api-1")"));
  EXPECT_THAT(metrics, testing::Not(HasSubstr("hunter2")));

  OutputOf({"ctr", "image", "import", TillArchive()});
  ExpectTillIn("web", OutputOf(Concat({"ctr", "run", "--rm", kTillImage, "web"}, Till("3"))));

  OutputOf({"systemctl", "stop", "sandboxed"});
  ExpectTheImageToRunAsTheManualSays();
}

TEST_F(EveryRuntime, LxcsAndNspawnsContainersHaveTheirNames) {
  StartProfd();
  OutputOf({"sh", "-ec", R"(mkdir -p /var/lib/box /var/lib/lxc; cd /var/lib/box; tar -xOf "$0" layer.tar | tar -x
                            mkdir -p dev proc sys; cp /etc/os-release etc)",
            TillArchive()});
  WriteText("/run/box.conf",
            "lxc.rootfs.path = /var/lib/box\nlxc.net.0.type = empty\nlxc.apparmor.profile = unchanged\n");
  ExpectTillIn("lx-box", OutputOf(Concat({"lxc-execute", "--name=lx-box", "--rcfile=/run/box.conf", "--"}, Till("3"))));

  // As systemd-nspawn@.service runs it, but with no machined to register with.
  StartService("systemd-nspawn@ns-box",
               Concat({"systemd-nspawn", "--keep-unit", "--register=no", "--console=pipe", "--directory=/var/lib/box"},
                      Till("3")),
               "Slice=machine.slice\nStandardOutput=file:/run/ns-box.out");
  ASSERT_TRUE(Succeeds({"grep", "-q", "^cpu", "/run/ns-box.out"}));
  ExpectTillIn("ns-box", ReadText("/run/ns-box.out"));
}

// The guest has no pod network, so the pod also gets the node's.
std::string TheDaemonSetsPod() {
  YAML::Node pod = YAML::LoadAllFromFile(SourcePath("config/kubernetes.yaml")).back()["spec"]["template"];
  pod["apiVersion"] = "v1";
  pod["kind"] = "Pod";
  pod["metadata"]["name"] = "profd";
  pod["metadata"]["namespace"] = "profd";
  pod["spec"]["hostNetwork"] = true;
  YAML::Node config = pod["metadata"]["annotations"]["profd.yaml"];
  config = config.as<std::string>() + "limits: {cpu: off}\n";  // under emulation, the default limit lowers the rate
  // The emitter drops the quotes that make these text.
  pod["metadata"]["annotations"].remove("prometheus.io/scrape");
  pod["metadata"]["annotations"].remove("prometheus.io/port");
  return YAML::Dump(pod);
}

// The kubelet runs it in the container, as it does for `kubectl exec`.
std::string InProfdsPod(const std::string& command) {
  return RunCommand({"curl", "--silent", "--insecure", "--request", "POST", "--get", "--data-urlencode",
                     "cmd=" + command, "https://127.0.0.1:10250/run/profd/profd-node-1/profd"})
      .out;
}

bool PodSays(const std::string& command, const std::string& text) {
  std::string said;
  const bool found =
      WaitUntil([&] { return (said = InProfdsPod(command)).find(text) != std::string::npos; }, kStartOfNode);
  if (!found) ADD_FAILURE() << command << " does not say '" << text << "':\n" << said;
  return found;
}

TEST_F(EveryRuntime, TheDaemonSetsPodProfilesItsNeighbourAndKeepsItsHistoryOnTheNode) {
  PROFD_REQUIRE(Exists(kKubelet), "the kubelet comes from conda-forge, and micromamba was not in PATH");
  StartContainerd();
  for (const std::string& archive : {TillArchive(), BuildPath("profd-image.tar")}) {
    OutputOf({"ctr", "--namespace=k8s.io", "image", "import", archive});
  }
  OutputOf({"mkdir", "/run/pods"});
  WriteText("/run/pods/profd.yaml", TheDaemonSetsPod());
  WriteText("/run/pods/till.yaml", R"(---
    {apiVersion: v1, kind: Pod, metadata: {name: till, namespace: shop}, spec: {
      hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [
      {name: app, image: "localhost/till:1", command: [python3, -S, /till.py, "9999", "0.02"],
       securityContext: {runAsUser: 1000}}]}})");
  StartKubelet();

  ASSERT_TRUE(PodSays("profctl top", "ring_up"));
  ASSERT_TRUE(PodSays("profctl dump --since 10m --pod till-node-1 --format folded", "do_syscall_64_[k]"));
  const auto rows_by = [](const std::string& key) {
    return ParseTopRows(InProfdsPod("profctl top --json --type wall --idle --since 10m --by " + key));
  };
  EXPECT_THAT(rows_by("container"), testing::IsSupersetOf({Key("shop/till-node-1/app"), Key("shop/till-node-1/POD"),
                                                           Key("profd/profd-node-1/profd")}));
  EXPECT_THAT(rows_by("pod"),
              testing::UnorderedElementsAre(Key("shop/till-node-1"), Key("profd/profd-node-1"), Key("[none]")));
  EXPECT_THAT(rows_by("workload --namespace shop"), testing::ElementsAre(Key("shop/till")));
  EXPECT_THAT(rows_by("image --container app"), testing::ElementsAre(Key(kTillImage)));
  EXPECT_THAT(rows_by("unit"), Contains(Key("kubelet.service")));
  // Its own cgroup namespace does not have this cgroup.
  const std::string recorded = InProfdsPod("profctl record --cgroup /kubepods.slice -d 3s -o /tmp/pods.pprof");
  EXPECT_THAT(InProfdsPod("profctl top --input /tmp/pods.pprof --by pod"), HasSubstr("shop/till-node-1")) << recorded;
  EXPECT_THAT(OutputOf({"curl", "--silent", "http://" + kNodeAddress + ":14099/metrics"}),
              HasSubstr(R"(workload="shop/till")"));
  const std::string probes = OutputOf({"curl", "--silent", "--insecure", "https://127.0.0.1:10250/metrics/probes"});
  EXPECT_THAT(probes, HasSubstr(R"(probe_type="Readiness",result="successful")"));

  // A new pod, which has never seen the neighbour.
  OutputOf({"rm", "/run/pods/till.yaml", "/run/pods/profd.yaml"});
  ASSERT_TRUE(Succeeds({"sh", "-c", "! pgrep -x 'profd|python3'"}));
  WriteText("/run/pods/profd.yaml", TheDaemonSetsPod());
  EXPECT_TRUE(PodSays("profctl top --since 30m --by container", "shop/till-node-1/app"));
  OutputOf({"rm", "/run/pods/profd.yaml"});
  EXPECT_TRUE(Succeeds({"sh", "-c", "! pgrep -x profd"}));
}

}  // namespace
}  // namespace profd::test
