#include "kernels/dispatch.h"

#include <sys/auxv.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace reckon::kernels {

std::vector<const KernelSet*> supported_sets() {
  std::vector<const KernelSet*> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    sets.push_back(&kAvx512);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(&kAvx2);
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back(&kNeon);
#endif
  sets.push_back(&kPortable);
  return sets;
}

const KernelSet& chosen_set() {
  const std::string wanted = lower(environment("RECKON_KERNELS"));
  std::vector<std::string> names;
  for (const KernelSet* set : supported_sets()) {
    if (wanted.empty() || wanted == set->name) return *set;
    names.emplace_back(set->name);
  }
  fail(Fault::kBadConfig, "cannot use RECKON_KERNELS=" + quote(wanted), "this processor has no such kernels",
       "unset it, or use one of: " + join(names, ", "));
}

}  // namespace reckon::kernels
