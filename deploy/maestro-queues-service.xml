<?xml version="1.0" encoding="utf-8"?>
<!--
  A worker as a Windows service, for WinSW 2.12. This file has not been run on Windows.

  Put it in the project's folder, beside WinSW renamed to maestro-queues-service.exe. Install this package, and what the
  handlers need, in .venv there, from a Python that is installed for all users. Let LocalService change the folder, and
  let no other user read this file if it holds a password. Then, as an administrator:
    .\maestro-queues-service.exe install
    .\maestro-queues-service.exe start

  A service has no desktop. Handlers that drive windows need `work` in a signed-in session instead.
-->
<service>
  <id>MaestroQueues</id>
  <name>maestro-queues worker</name>
  <description>Performs the items of the project in this folder.</description>

  <executable>%BASE%\.venv\Scripts\maestro-queues.exe</executable>
  <arguments>work</arguments>
  <workingdirectory>%BASE%</workingdirectory>
  <env name="MAESTRO_QUEUES_DATABASE" value="postgresql://maestro@db.example.com/maestro"/>
  <env name="PYTHONUNBUFFERED" value="1"/>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>

  <startmode>Automatic</startmode>
  <onfailure action="restart" delay="10 sec"/>
  <log mode="roll-by-size"/>

  <!-- WinSW sends Ctrl-C. The worker must get it first, and stop its own processes. -->
  <stopparentprocessfirst>true</stopparentprocessfirst>
  <!-- Keep it at least 20 seconds above shutdown_grace. A step that is killed leaves its item in doubt. -->
  <stoptimeout>60 sec</stoptimeout>
</service>
