#include "serving/safe_quote.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

std::string quoted_without_key(const std::string& text) {
  return serving::safe_quote(text, "sk-Zq7/w+9Kx=Lm2");
}

TEST(ServerQuotes, HideTheKeyHoweverItIsEscaped) {
  for (const char* echo :
       {"sk-Zq7/w+9Kx=Lm2", R"(sk-Zq7\/w\u002b9Kx\u003dLm2)", R"(sk-Zq7\\\/w+9Kx=Lm2)",
        "sk-Zq7%2Fw%2B9Kx%3DLm2", "sk-Zq7%252fw%252b9Kx%253dLm2", "sk-Zq7&#x2F;w&plus;9Kx&#61;Lm2",
        "SK-ZQ7/W+9KX=LM2", "736b2d5a71372f772b394b783d4c6d32"})
    EXPECT_EQ(quoted_without_key(fmt::format("got '{}' here", echo)), "got '...' here") << echo;
  // "Bearer " and the key, in Base64.
  EXPECT_EQ(quoted_without_key("QmVhcmVyIHNrLVpxNy93KzlLeD1MbTI="), "...");
}

TEST(ServerQuotes, HideWhatAMaskOrACutLeavesOfTheKey) {
  EXPECT_EQ(quoted_without_key("Incorrect key: sk-Zq****Lm2, see"), "Incorrect key: ... see");
  EXPECT_EQ(serving::safe_quote("key ending in 1Jf5.", "sk-abcd1Jf5"), "key ending in ...");
  EXPECT_EQ(quoted_without_key("key sk-Zq7 is unknown"), "key ... is unknown");
  for (std::size_t before = 180; before < 205; ++before)
    EXPECT_THAT(quoted_without_key(std::string(before, '_') + "sk-Zq7/w+9Kx=Lm2"), Not(HasSubstr("s")))
        << before;
}

TEST(ServerQuotes, KeepOtherWordsAndWholeCharacters) {
  EXPECT_EQ(quoted_without_key("The model meta-llama/Llama-3.1-8B is 100% unknown"),
            "The model meta-llama/Llama-3.1-8B is 100% unknown");
  EXPECT_EQ(serving::safe_quote("max x", "x"), "max ...");
  EXPECT_EQ(serving::safe_quote(std::string(199, 'a') + "é", std::nullopt), std::string(199, 'a'));
}

TEST(ServerQuotes, HideOtherSecretsToo) {
  EXPECT_THAT(serving::safe_quote("cannot reach https://me:hush@hub/x?token=hush", std::nullopt),
              Not(HasSubstr("hush")));
}

RC_GTEST_PROP(ServerQuotes, HideAnyKeyHoweverItsPunctuationIsEscaped, ()) {
  const auto key = "sk" + *rc::gen::container<std::string>(3, rc::gen::elementOf(std::string("ABcd0189"))) +
                   *rc::gen::container<std::string>(24, rc::gen::elementOf(std::string("ABcd0189/+=-_.")));
  std::string echo;
  for (const char c : key) {
    const int code = static_cast<unsigned char>(c);
    echo += std::isalnum(code) != 0
                ? std::string(1, c)
                : *rc::gen::element(std::string(1, c), fmt::format("%{:02X}", code),
                                    fmt::format("\\u{:04x}", code), fmt::format("&#{};", code));
  }
  RC_ASSERT(serving::safe_quote(fmt::format("got '{}'", echo), key) == "got '...'");
}

}  // namespace
}  // namespace commroof::test
