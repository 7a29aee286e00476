<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS gives each process 512 kB of shared memory, which is less than one image. This gives it 32 MB,
  and keeps UDP for other hosts. The publisher's side is what counts, so camera drivers need it too:
    export FASTRTPS_DEFAULT_PROFILES_FILE=$(ros2 pkg prefix wa_stitch)/share/wa_stitch/config/fastdds.xml
  With ROS_LOCALHOST_ONLY=1, use fastdds_localhost.xml.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <!-- As many processes as ROS itself looks for on a host, when discovery is without multicast. -->
      <maxInitialPeersRange>32</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <discovery_config>
          <!-- A new process often finds the others only at their next announcement, by default in up to 3 s. -->
          <leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
