<system version="1">
  <cpu numaid="0">
    <pci busid="0000:00:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
      <gpu dev="0" sm="80">
        <nvlink target="0000:01:00.0" count="12" tclass="0x030200"/>
      </gpu>
    </pci>
    <pci busid="0000:01:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
      <gpu dev="1" sm="80">
        <nvlink target="0000:00:00.0" count="12" tclass="0x030200"/>
      </gpu>
    </pci>
    <pci busid="0000:02:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
      <gpu dev="2" sm="80">
        <nvlink target="0000:03:00.0" count="12" tclass="0x030200"/>
      </gpu>
    </pci>
    <pci busid="0000:03:00.0" class="0x030200" link_speed="16.0 GT/s PCIe" link_width="16">
      <gpu dev="3" sm="80">
        <nvlink target="0000:02:00.0" count="12" tclass="0x030200"/>
      </gpu>
    </pci>
    <nic>
      <net name="mlx5_0" speed="200000" port="1" gdr="1"/>
      <net name="docker0" speed="10000" port="0" gdr="0"/>
    </nic>
  </cpu>
</system>
