#include "plugins/recorder/other_profilers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include "plugins/recorder/loaded_libraries.hpp"

namespace commroof::recorder {
namespace {

/// A profiler calls one of these before it changes anything else. All their arguments are pointers.
constexpr std::array<std::string_view, 4> kFirstCalls{"cuptiSubscribe", "cuptiSubscribe_v2",
                                                      "cuptiActivityRegisterCallbacks",
                                                      "cuptiActivityRegisterTimestampCallback"};
using FirstCall = int(void*, void*, void*, void*);

std::atomic<void (*)()> on_first_call = nullptr;
std::array<std::atomic<FirstCall*>, kFirstCalls.size()> real_functions{};

template <std::size_t Index>
int intercept(void* a, void* b, void* c, void* d) {
  on_first_call.load()();
  return real_functions[Index].load()(a, b, c, d);
}
constexpr std::array<FirstCall*, kFirstCalls.size()> kInterceptors{intercept<0>, intercept<1>, intercept<2>,
                                                                   intercept<3>};

/// The tables with which the loader binds one library's calls of others.
class Imports {
 public:
  explicit Imports(const dl_phdr_info& library) : base_(library.dlpi_addr) {
    for (const Elf64_Phdr& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
      if (segment.p_type == PT_DYNAMIC)
        entries_ = {at<const Elf64_Dyn>(base_ + segment.p_vaddr), segment.p_memsz / sizeof(Elf64_Dyn)};
      if (segment.p_type == PT_GNU_RELRO)
        read_only_ = {page_of(base_ + segment.p_vaddr), page_of(base_ + segment.p_vaddr + segment.p_memsz)};
    }
  }

  /// A library with another CUPTI must keep calling that one.
  [[nodiscard]] bool needs(void* library) const {
    const link_map* map = nullptr;
    if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return false;
    const std::string_view path = map->l_name;
    return std::ranges::any_of(entries_, [&](const Elf64_Dyn& entry) {
      return entry.d_tag == DT_NEEDED && path.substr(path.rfind('/') + 1).starts_with(text(entry.d_un.d_val));
    });
  }

  void redirect_first_calls() const {
    for (const auto& [start, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      for (const Elf64_Rela& relocation :
           std::span(table<Elf64_Rela>(start), value(size) / sizeof(Elf64_Rela)))
        redirect(relocation);
    }
  }

 private:
  template <class Type>
  static Type* at(Elf64_Addr address) {
    return reinterpret_cast<Type*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has only numbers.
  }
  static Elf64_Addr page_of(Elf64_Addr address) {
    return address - (address % static_cast<Elf64_Addr>(getpagesize()));
  }

  [[nodiscard]] Elf64_Xword value(Elf64_Sxword tag) const {
    const auto entry = std::ranges::find(entries_, tag, &Elf64_Dyn::d_tag);
    return entry == entries_.end() ? 0 : entry->d_un.d_val;
  }
  /// The loader has added the base to these addresses, unless it could not write to them.
  template <class Type>
  [[nodiscard]] const Type* table(Elf64_Sxword tag) const {
    const Elf64_Addr address = value(tag);
    return at<const Type>(address < base_ ? base_ + address : address);
  }
  [[nodiscard]] const char* text(Elf64_Xword offset) const { return table<char>(DT_STRTAB) + offset; }

  void redirect(const Elf64_Rela& relocation) const {
    const std::size_t symbol = ELF64_R_SYM(relocation.r_info);
    if (symbol == 0) return;
    const auto* const name =
        std::ranges::find(kFirstCalls, text(table<Elf64_Sym>(DT_SYMTAB)[symbol].st_name));
    const auto index = static_cast<std::size_t>(name - kFirstCalls.begin());
    if (name == kFirstCalls.end() || real_functions.at(index).load() == nullptr) return;
    const Elf64_Addr address = base_ + relocation.r_offset;
    const std::atomic_ref slot(*at<FirstCall*>(address));
    if (slot.load() == kInterceptors.at(index)) return;
    const bool is_protected = address >= read_only_.first && address < read_only_.second;
    if (mprotect(at<void>(page_of(address)), 1, PROT_READ | PROT_WRITE) != 0) return;
    slot.store(kInterceptors.at(index));
    if (is_protected) mprotect(at<void>(page_of(address)), 1, PROT_READ);
  }

  Elf64_Addr base_;
  std::span<const Elf64_Dyn> entries_;
  std::pair<Elf64_Addr, Elf64_Addr> read_only_;
};

}  // namespace

void watch_for_other_profilers(void (*step_aside)()) {
  static unsigned long long libraries_seen = 0;
  unsigned long long libraries_added = 0;
  for_each_library([&](const dl_phdr_info& library) { libraries_added = library.dlpi_adds; });
  if (std::exchange(libraries_seen, libraries_added) == libraries_added) return;
  const std::vector<std::string> paths = loaded_libraries("libcupti");
  void* const cupti = paths.empty() ? nullptr : dlopen(paths.front().c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (cupti == nullptr) return;
  on_first_call = step_aside;
  for (std::size_t index = 0; index < kFirstCalls.size(); ++index) {
    FirstCall* real = nullptr;
    find_function(cupti, kFirstCalls.at(index).data(), real);
    real_functions.at(index) = real;
  }
  // dlopen waits for a library that another thread is still binding, and keeps it from being unloaded.
  std::vector<std::string> users;
  for_each_library([&](const dl_phdr_info& library) {
    if (Imports(library).needs(cupti)) users.emplace_back(library.dlpi_name);
  });
  std::erase_if(users, [](const std::string& path) {
    return !path.empty() && dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr;
  });
  for_each_library([&](const dl_phdr_info& library) {
    if (std::ranges::find(users, library.dlpi_name) != users.end()) Imports(library).redirect_first_calls();
  });
}

}  // namespace commroof::recorder
