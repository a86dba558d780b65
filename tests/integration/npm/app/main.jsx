// A host's page: it links our viewer to a chart, and calls the API beside them.
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { openTrial } from "trialscope";
import "trialscope/elements";

const src = new URLSearchParams(location.search).get("trial");

function Dashboard() {
  const [tensor, setTensor] = useState("loss");
  const [steps, setSteps] = useState();
  useEffect(() => {
    openTrial(src).then(async (trial) => {
      setSteps((await trial.steps()).length);
      await trial.close();
    });
  }, []);
  return (
    <>
      <h1>{steps && `${tensor} over ${steps} steps`}</h1>
      <trialscope-chart src={src} tensor={tensor} stat="max" />
      <trialscope-viewer
        src={src}
        style={{ height: 600 }}
        ontrialscope-select={({ detail }) => detail.tensor && setTensor(detail.tensor)}
      />
    </>
  );
}

createRoot(document.getElementById("root")).render(<Dashboard />);
