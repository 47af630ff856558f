#include "daemon/container/names.h"

#include <gmock/gmock.h>
#include <pwd.h>
#include <sys/stat.h>

#include <filesystem>

#include "daemon/account/cgroup_table.h"
#include "daemon/container/workload.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace profd::test {
namespace {

const std::string kId(64, 'a');
const std::string kOtherId(64, 'b');
const std::string kUid = "1f2e3d4c-5b6a-4798-8a7b-6c5d4e3f2a1b";
const std::string kInDocker = "/system.slice/docker-" + kId + ".scope";
const std::string kInPod = "/kubepods/burstable/pod" + kUid + "/" + kId;
const std::string kDockerFile = "/containers/" + kId + "/config.v2.json";
const std::string kDockerWeb = R"({"State":{"Name":"no"},"Config":{"Env":["KEY=secret"],"Image":"nginx:1.27"},
                                   "Image":"sha256:12","Name":"/web","MountPoints":{"/a":{"Name":"volume"}}})";
const std::string kPodmanList = R"([{"id":")" + kOtherId + R"(","names":["before"]},{"id":")" + kId +
                                R"(","names":["db"],"metadata":"{\"image-name\":\"quay.io/pg:16\"}"},)" +
                                R"({"id":"c","names":["after"],"metadata":"{\"image-name\":\"other\"}"}])";

class ContainerNames : public testing::Test {
 protected:
  // "NAME|IMAGE|NAMESPACE|POD|WORKLOAD"
  std::string Of(const std::string& cgroup) const {
    process::CgroupLabels labels = process::LabelsOfCgroup(cgroup);
    if (container::LacksNames(cgroup, labels)) {
      labels = container::WithNames(container::HostFiles(host_.path()), cgroup, labels);
    }
    return fmt::format("{}|{}|{}|{}|{}", labels.container_name, labels.image, labels.pod_namespace, labels.pod_name,
                       labels.workload);
  }

  TempDir host_;
};

TEST_F(ContainerNames, DockersAreFoundWhereverItsDataIs) {
  host_.Write("data/docker" + kDockerFile, kDockerWeb);
  EXPECT_EQ(Of(kInDocker), "||||");
  std::filesystem::create_directories(host_.Path("var/lib"));
  std::filesystem::create_symlink("/data/docker", host_.Path("var/lib/docker"));
  EXPECT_EQ(Of(kInDocker), "web|nginx:1.27|||");
  std::filesystem::remove(host_.Path("var/lib/docker"));
  host_.Write("etc/docker/daemon.json", R"({"data-root": "/data/docker"})");
  EXPECT_EQ(Of("/docker/" + kId + "/inner"), "web|nginx:1.27|||");
}

TEST_F(ContainerNames, AComposeServiceIsAWorkloadButAnImagesLabelsAreNot) {
  const auto with_labels = [&](const std::string& more) {
    host_.Write("var/lib/docker" + kDockerFile, R"({"Name":"/c","Config":{"Image":"sha256:12","Labels":{)" + more + R"(
      "com.docker.compose.project":"shop","com.docker.compose.service":"api","io.kubernetes.pod.name":"etcd-0"}}})");
  };
  with_labels("");
  EXPECT_EQ(Of(kInDocker), "c||||");
  with_labels(R"("com.docker.compose.container-number":"2",)");
  EXPECT_EQ(Of(kInDocker), "c||||shop-api");
  with_labels(R"("io.kubernetes.container.name":"app","io.kubernetes.pod.namespace":"db",)");
  EXPECT_EQ(Of(kInPod), "app||db|etcd-0|etcd");
}

TEST_F(ContainerNames, PodmansAreFoundInEitherListAndForEachUser) {
  const std::string scope = "libpod-" + kId + ".scope/container";
  host_.Write("etc/containers/storage.conf", "[storage]\n# graphroot = \"/no\"\ngraphroot = \"/srv/pods\"\n");
  host_.Write("srv/pods/btrfs-containers/volatile-containers.json", kPodmanList);
  EXPECT_EQ(Of("/machine.slice/" + scope), "db|quay.io/pg:16|||");

  const std::string rootless = "/user.slice/user-65534.slice/user@65534.service/user.slice/" + scope;
  EXPECT_EQ(Of(rootless), "||||");
  host_.Write(
      fmt::format(".{}/.local/share/containers/storage/overlay-containers/containers.json", getpwuid(kNobody)->pw_dir),
      kPodmanList);
  EXPECT_EQ(Of(rootless), "db|quay.io/pg:16|||");

  // A user whom profd's own container does not know.
  const std::string anns = "/user.slice/user-43210.slice/user@43210.service/user.slice/" + scope;
  host_.Write("home/ann/.local/share/containers/storage/overlay-containers/containers.json", kPodmanList);
  host_.Write("var/lib/containers/storage/overlay-containers/containers.json", kPodmanList);
  EXPECT_EQ(Of(anns), "||||");
  host_.Write("etc/passwd", "bo:x:432100:43210::/home/bo:/bin/sh\nann:x:43210:100:Ann \xc5:/home/ann:/bin/sh\n");
  EXPECT_EQ(Of(anns), "db|quay.io/pg:16|||");
}

TEST_F(ContainerNames, ContainerdsComeFromItsBundles) {
  const std::string bundles = "run/containerd/io.containerd.runtime.v2.task/";
  host_.Write(bundles + "default/web/config.json", "{}");
  EXPECT_EQ(Of("/default/web/inner"), "web||||");
  EXPECT_EQ(Of("/default/mail"), "||||");
  host_.Write(bundles + "default/" + kId + "/config.json", R"({"annotations":{"nerdctl/name":"cache"}})");
  EXPECT_EQ(Of("/system.slice/nerdctl-" + kId + ".scope"), "cache||||");

  host_.Write("run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/" + kId + "/config.json", R"({"annotations":{
    "io.kubernetes.cri.container-name":"app","io.kubernetes.cri.image-name":"shop/api:2",
    "io.kubernetes.cri.sandbox-name":"api-7d9f8b6c5d-x2kqp","io.kubernetes.cri.sandbox-namespace":"shop"}})");
  EXPECT_EQ(Of(kInPod), "app|shop/api:2|shop|api-7d9f8b6c5d-x2kqp|api");
}

// CRI-O copies a pod's own annotations into the file.
TEST_F(ContainerNames, CriosAreNotThoseThatAPodClaims) {
  host_.Write("run/containers/storage/overlay-containers/" + kId + "/userdata/config.json", R"({"annotations":{
    "io.kubernetes.container.name":"app","io.kubernetes.cri-o.ImageName":"quay.io/api:2","io.kubernetes.pod.name":"db-0",
    "io.kubernetes.pod.namespace":"shop","io.kubernetes.cri.sandbox-namespace":"kube-system"}})");
  EXPECT_EQ(Of("/kubepods/pod" + kUid + "/crio-" + kId), "app|quay.io/api:2|shop|db-0|db");
}

TEST_F(ContainerNames, TheKubeletsLogsServeForAnyOtherRuntimeAndForAPodsMonitor) {
  host_.Write("var/log/pods/shop_db-0_" + kUid + "/app/0.log", "");
  EXPECT_EQ(Of("/kubepods/pod" + kUid + "/crio-conmon-" + kId), "||shop|db-0|db");
  host_.Write("var/log/containers/db-0_shop_side-car-" + kId + ".log", "");
  host_.Write("var/log/containers/db-0_shop_app-" + kOtherId + ".log", "");
  EXPECT_EQ(Of(kInPod), "side-car||shop|db-0|db");
}

TEST_F(ContainerNames, LxcsAndNspawnsAreInTheCgroup) {
  for (const char* cgroup :
       {"/lxc.payload.my-box/system.slice/cron.service", "/lxc/my-box/ns",
        "/machine.slice/systemd-nspawn@my-box.service/payload/init.scope",
        R"(/machine.slice/machine-my\x2dbox.scope/payload)", "/machine.slice/my-box.scope/payload"}) {
    EXPECT_EQ(Of(cgroup), "my-box||||") << cgroup;
  }
  for (const std::string& cgroup :
       std::vector<std::string>{"/lxc.monitor.my-box", "/machine.slice/systemd-nspawn@my-box.service/supervisor",
                                R"(/machine.slice/machine-qemu\x2d1\x2dvm.scope/libvirt)",
                                "/system.slice/a.scope/payload", "/lxc.payload.outer/docker/" + kId}) {
    EXPECT_EQ(Of(cgroup), "||||") << cgroup;
  }
}

TEST_F(ContainerNames, ABadFileGivesNoNameAndNoHang) {
  const std::string file = "var/lib/docker" + kDockerFile;
  for (const std::string& text :
       {std::string(R"({"Name":"/we)"), std::string(R"({"Name":7})"), std::string(100'000, '['),
        R"({"Name":")" + std::string(container::kMaxNameSize + 1, 'x') + "\"}",
        kDockerWeb + std::string(container::kMaxFileSize, ' ')}) {
    host_.Write(file, text);
    EXPECT_EQ(Of(kInDocker), "||||") << text.substr(0, 20);
  }
  host_.Write(file, R"({"Name":"a\u001b[2J"})");
  EXPECT_THAT(Of(kInDocker), testing::Not(testing::HasSubstr("\x1b")));

  std::filesystem::remove(host_.Path(file));
  ASSERT_EQ(mkfifo(host_.Path(file).c_str(), 0600), 0);
  EXPECT_EQ(Of(kInDocker), "||||");

  const TempDir outside;
  std::filesystem::remove(host_.Path(file));
  std::filesystem::create_symlink(outside.Write("config", kDockerWeb), host_.Path(file));
  EXPECT_EQ(Of(kInDocker), "||||");
}

TEST_F(ContainerNames, TheTableTriesAgainAndKeepsThemOnceTheFilesHaveGone) {
  account::CgroupTable table(host_.path());
  table.Add(7, kInDocker);
  EXPECT_FALSE(table.Settled(MonoNow()));
  ASSERT_TRUE(WaitUntil([&] { return table.Poll(), table.Settled(MonoNow()); }));
  EXPECT_EQ(table.Find(7)->labels.container, kId);

  const std::string file = host_.Write("var/lib/docker" + kDockerFile, kDockerWeb);
  ASSERT_TRUE(WaitUntil([&] { return table.Poll(), table.Find(7)->labels.container_name == "web"; }));
  std::filesystem::remove(file);
  table.Add(7, kInDocker);
  EXPECT_EQ(table.Find(7)->labels.container_name, "web");
}

TEST(Workload, IsThePodsNameWithoutWhatItsControllerAdded) {
  const std::string long_name(52, 'a');
  for (const auto& [pod, workload] :
       std::map<std::string, std::string>{{"coredns-6d4b75cb6d-4mtdm", "coredns"},
                                          {"api-v2-58c7f9b4d-zzzzz", "api-v2"},
                                          {"kube-proxy-x7k2p", "kube-proxy"},
                                          {"backup-29061230-b8mzq", "backup"},
                                          {"kafka-12", "kafka"},
                                          {"my-nginx", "my-nginx"},
                                          {"debug", "debug"},
                                          {long_name + "-6d4b74mtdm", long_name},
                                          {long_name + "aaaaaa4mtdm", long_name + "aaaaaa"}}) {
    EXPECT_EQ(container::WorkloadOfPod(pod), workload);
  }
  EXPECT_EQ(container::WorkloadOfStaticPod("etcd-node-1", "Node-1.example.org"), "etcd");
  EXPECT_EQ(container::WorkloadOfStaticPod("etcd-node-1.example.org", "node-1"), "etcd");
  EXPECT_EQ(container::WorkloadOfStaticPod("etcd-node-12", "node-1"), "etcd-node-12");
}

}  // namespace
}  // namespace profd::test
