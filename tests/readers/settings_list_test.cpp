#include "readers/settings_list.hpp"

#include "support/process.hpp"

namespace commroof::test {
namespace {

TEST(SettingsList, IsReadAsPeoplePassItAround) {
  for (const char* text :
       {"A=1\nB_2=x,y\n",
        "\xef\xbb\xbf# theirs\r\nexport A=0\r\nexport A=\"1\"  # it's best\r\nexport B_2='x,y'",
        "A=1 \\\n  B_2=x,y vllm serve --tp=8\n",
        "mpirun -x A=1 -x \"B_2=x,y\" ./app",
        "environment:\n  - A=1\n  - B_2=x,y\n",
        "env:\n  A: 1\n  B_2: \"x,y\"\n",
        "{\n \"A\": \"1\",\n \"B_2\": \"x,y\"\n}\n",
        "ENV A=1\nENV B_2=x,y\n",
        "import os\nos.environ[\"A\"] = \"1\"\nos.environ['B_2']='x,y'\n",
        "```sh\nA=1; B_2=x,y\n```\n",
        R"(environment: ["A=1", "B_2=x,y"])",
        "environment: [A=1, B_2=x,y]",
        "srun --export=ALL,A=1,B_2=x,y app",
        "srun --export=A=1,B_2=x,y",
        "FROM x\nENV A=1\\\n B_2=x,y",
        "ENV A 1\nENV B_2 x,y",
        "A=1, B_2=x,y",
        "docker run \\\n -it -eA=1 \\\n -e B_2=x,y \\\n image",
        "mpirun -genv A 1 -genv B_2 x,y app",
        "A: 1\nB_2: x,y",
        R"({"A": 1, "B_2": "x,y"})",
        "env:\n- name: A\n  value: \"1\"\n- name: B_2\n  value: x,y\n",
        "A=1 B_2=x,y vllm serve --api-key c2VjcmV0S2V5MTIzNA== --seed MFRGG==="}) {
    Strings found;
    for (const Variable& variable : readers::read_settings_list({"list", text}))
      found.push_back(variable.name + "=" + variable.value);
    EXPECT_THAT(found, ElementsAre("A=1", "B_2=x,y")) << text;
  }
}

TEST(SettingsList, ASemicolonEndsAValueButInNcclsListsByCollective) {
  const auto list = readers::read_settings_list({"list", "NCCL_ALGO=ring;allreduce:tree;NCCL_PROTO=LL"});
  ASSERT_EQ(list.size(), 2U);
  EXPECT_EQ(list[0].value, "ring;allreduce:tree");
}

}  // namespace
}  // namespace commroof::test
